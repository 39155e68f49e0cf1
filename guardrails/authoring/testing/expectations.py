"""Comparing a decision with what a test expects."""

import math
from collections.abc import Iterator
from typing import Any

from guardrails.authoring.testing.models import Expectation, ExpectedOutcome
from guardrails.authoring.yaml_writer import flow
from guardrails.cel.errors import CelError, suggest
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import as_data
from guardrails.events import Cause, Decision, Effect
from guardrails.policy.loader import PolicySet
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.located import Located

_VALUES = ("response", "args", "result", "text", "messages", "system", "tools")
_SHOWN = 400


def is_unjudged(cause: str, rules: list[str]) -> bool:
    """Whether an event was denied before any rule ran, for example because of invalid arguments."""
    return not rules and cause not in (Cause.DEFAULT, Cause.ANSWER, Cause.ARGUMENTS_CHANGED)


def has_assertions(expected: ExpectedOutcome | None) -> bool:
    if expected is None:
        return False
    return bool(expected.model_fields_set - {"shadow"}) or has_assertions(getattr(expected, "shadow", None))


def mismatches(expected: Expectation | None, step: Located, decision: Decision, policies: PolicySet) -> list[Problem]:
    """How `decision` differs from `expected`. An evaluation error also counts, unless the test expects it."""
    place, wanted = step.at("expect"), expected or Expectation()
    try:
        found = list(_differences(wanted, place, decision, policies))
        shadow = decision.shadow or decision
        known = {failure.rule for failure in decision.failures}
        found += _differences(
            wanted.shadow or ExpectedOutcome(), place.at("shadow"), shadow, policies, known, "in shadow, "
        )
    except PolicyError as error:
        return error.problems
    if found:
        return found
    if decision.effect is Effect.DENY and expected is None:
        return [step.problem(f"this step was denied: {decision.reason}", "if that is intended, add `expect: deny`")]
    if is_unjudged(decision.cause, decision.rules) and wanted.reason is None and wanted.response is None:
        return [
            place.problem(f"no rule denied this: {decision.reason}", "if that is intended, expect the `reason` too")
        ]
    return []


def _differences(
    expected: ExpectedOutcome,
    place: Located,
    decision: Decision,
    policies: PolicySet,
    excused: set[str] | None = None,
    prefix: str = "",
) -> Iterator[Problem]:
    def differs(key: str, wanted: Any, actual: Any, advice: str | None = None) -> Problem:
        return place.at(key).problem(f"{prefix}expected {key} {_shown(wanted)}, got {_shown(actual)}", advice)

    if expected.effect is not None and decision.effect != expected.effect:
        in_shadow = decision.shadow is not None and decision.shadow.effect == expected.effect
        advice = "that effect applies only in shadow; expect it under `shadow`, or add `enforce: true` to this file"
        yield differs("effect", expected.effect, decision.effect.value, advice if in_shadow else None)
    if expected.rules is not None:
        wanted = _full_names(expected.rules, place.at("rules"), policies)
        if set(wanted) != set(decision.rules):
            yield differs("rules", wanted, decision.rules)
    causes = {failure.rule: failure.cause for failure in decision.failures}
    meant = _full_names(expected.fails or [], place.at("fails"), policies)
    for name in causes:
        if name not in meant and name not in (excused or ()):
            advice = f"if that is intended, expect `{'shadow: {' if prefix else '{'}fails: {name}}}`"
            yield place.problem(f"{prefix}{name} could not be evaluated: {causes[name]}", advice)
    if not causes.keys() >= set(meant):
        yield differs("fails", meant, list(causes))
    if expected.reason is not None and (expected.reason not in decision.reason if expected.reason else decision.reason):
        yield differs("reason", expected.reason, decision.reason)
    for key in _VALUES:
        if key in expected.model_fields_set:
            actual = _as_written(getattr(decision, key))
            if not _same(getattr(expected, key), actual):
                yield differs(
                    key, getattr(expected, key), actual, _first_difference(key, getattr(expected, key), actual)
                )


def _full_names(names: list[str], place: Located, policies: PolicySet) -> list[str]:
    """Expand names to `policy/id`. Raises `PolicyError` unless each matches exactly one rule or tracker."""
    if not names:
        return []
    known = list(dict.fromkeys(trigger.name for trigger in (*policies.rules, *policies.sources)))
    known += [policies.placeholders.name] if policies.placeholders else []
    full = []
    for name, site in zip(names, place.items(), strict=True):
        found = [each for each in known if name in (each, each.partition("/")[2])]
        if not found:
            advice = suggest(name, known if "/" in name else [each.partition("/")[2] for each in known])
            raise PolicyError([site.problem(f"there is no rule `{name}`", advice)])
        if len(found) > 1:
            raise PolicyError([site.problem(f"several rules are named `{name}`", f"write {' or '.join(found)}")])
        full += found
    return full


def _as_written(value: Any) -> Any:
    """`value` as plain data. A tool's schema may have converted arguments to dates, tuples or models."""
    try:
        return as_data(Frame(), value)
    except CelError:
        return value


def _same(wanted: Any, actual: Any) -> bool:
    """Like `==`, except that `true` differs from `1` and NaN equals NaN."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(_same(wanted[key], actual[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(wanted) == len(actual) and all(map(_same, wanted, actual))
    if isinstance(wanted, float) and math.isnan(wanted):
        return isinstance(actual, float) and math.isnan(actual)
    return isinstance(wanted, bool) == isinstance(actual, bool) and bool(wanted == actual)


def _first_difference(path: str, wanted: Any, actual: Any) -> str | None:
    if isinstance(wanted, list) and isinstance(actual, list):
        wanted, actual = dict(enumerate(wanted)), dict(enumerate(actual))
    if not (isinstance(wanted, dict) and isinstance(actual, dict)):
        return None
    key = next(key for key in wanted | actual if key not in wanted or not _same(wanted[key], actual.get(key, ...)))
    path = f"{path}.{key}"
    if key not in wanted or key not in actual:
        return f"`{path}` is {'missing' if key in wanted else 'not expected'}"
    return _first_difference(path, wanted[key], actual[key]) or f"`{path}` is {_shown(actual[key])}"


def _shown(value: Any) -> str:
    text = flow(value)
    return f"`{text if len(text) <= _SHOWN else text[:_SHOWN] + '...'}`"

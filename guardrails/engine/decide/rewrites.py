"""Applying `rewrite` rules."""

from collections.abc import Callable
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.exposure import shows_more_than_fields
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, Frame
from guardrails.cel.runtime.interop import export, plain, readable
from guardrails.engine.decide.verdict import REWRITE, Matches, add_matches
from guardrails.events import Event
from guardrails.policy.compile.edits import REMOVE
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule


def _is_message(value: Any) -> bool:
    message = plain(value)
    return type(message) is dict and isinstance(message.get("role"), str) and isinstance(message.get("text"), str)


_SHAPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "args": ("a map", lambda value: type(value) is dict),
    "text": ("a string", lambda value: type(value) is str),
    "system": ("a string", lambda value: type(value) is str),
    "tools": ("a list of names", lambda value: type(value) is list and all(isinstance(each, str) for each in value)),
    "messages": ("a list of `{role, text}`", lambda value: type(value) is list and all(map(_is_message, value))),
}


def rewrite(rules: list[Rule], event: Event, evaluation: EvalContext, matches: Matches) -> tuple[Event, Any]:
    """Apply each rule to the output of the one before. Also gives the substitute from the first that responds."""
    for rule in rules:
        result = rule.condition.evaluate(event, evaluation) if rule.condition else True
        if result is not False:
            add_matches(matches, [(rule, result)], event)
            try:
                event = _apply(rule, event, evaluation.when_asked()) if matches.get(rule) is event else event
            except CelError as error:
                matches[rule] = Failure(str(error))
    for rule, seen in matches.items():
        # Filled in last, so that a substitute that quotes the result has every redaction in it.
        if rule.respond and rule.effect is REWRITE and type(seen) is not Failure:
            try:
                if (substitute := rule.respond.fill(event, evaluation)) is not None:
                    return event, substitute
                matches[rule] = Failure("`respond` gave null")
            except CelError as error:
                matches[rule] = Failure(str(error))
    return event, None


def _apply(rule: Rule, event: Event, evaluation: EvalContext) -> Event:
    changed = event
    for edit in rule.edits:
        # All the values of one rule are worked out from the same event.
        value = edit.value.evaluate(event, evaluation) if edit.value else REMOVE
        if value is REMOVE:
            changed = edit.apply(changed, value)
        elif value is not (old := edit.current(changed)):
            changed = edit.apply(changed, export(evaluation, value, old=old))
    for name, (shape, fits) in _SHAPES.items():
        if changed.get(name) is not event.get(name) and not fits(readable(changed[name])):
            raise CelError(f"`{name}` must stay {shape}")
    return changed


def changed_keys(before: dict[str, Any], after: dict[str, Any], evaluation: Frame) -> tuple[str, ...]:
    both = before.keys() & after.keys()
    return tuple(key for key in before | after if key not in both or not _same(before[key], after[key], evaluation, 0))


def _same(one: Any, other: Any, evaluation: Frame, depth: int) -> bool:
    """Stricter than `==`, for which `True` is `1`. In doubt it says no, and the rules are then judged again."""
    if one is other:
        return True
    if type(one) is not type(other) and shows_more_than_fields(one):
        return False
    one, other = plain(one), plain(other)
    if type(one) is list or type(one) is dict:
        evaluation.work_left -= len(one)
        if (
            type(other) is not type(one)
            or len(one) != len(other)
            or depth > MAX_VALUE_DEPTH
            or evaluation.work_left < 0
        ):
            return False
        keys = range(len(one)) if type(one) is list else one
        return all(
            (type(one) is list or key in other) and _same(one[key], other[key], evaluation, depth + 1) for key in keys
        )
    return (type(one) is bool) == (type(other) is bool) and bool(one == other)

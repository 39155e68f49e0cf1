"""Rules that can never match, and rules that others make redundant. Only what is proved is reported."""

import time
from collections.abc import Iterator, Mapping

from guardrails.authoring.diff.fingerprints import Fingerprints
from guardrails.authoring.diff.schema_keys import unclassified
from guardrails.authoring.diff.smt.limits import LimitError
from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.versions import Scenario, Version, role, scenarios
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.policy.loader import PolicySet
from guardrails.policy.problems import Problem
from guardrails.policy.rules import Rule, Trigger

_COVERED_BY = {"deny": ("deny",), "ask": ("deny", "ask"), "allow": ("allow",)}


def deep_problems(policies: PolicySet, schemas: Mapping[str, ToolSchema] | None, timeout: float) -> Iterator[Problem]:
    """Warnings about the rules of the user's own files. A pack's rule is often switched off on purpose, by a var."""
    version, deadline = Version(policies, schemas, Fingerprints()), time.monotonic() + timeout
    is_understood = not unclassified(policies)
    reported: set[Trigger] = set()
    for rule in reversed(policies.rules):  # of two equal rules, the later one is reported
        cases = [each for hook in rule.hooks for each in scenarios(version, version, hook, [rule])]
        if rule.policy.document.file.is_pack or not cases:
            continue
        try:
            problem = _never_matches(rule, cases, deadline)
            if not problem and is_understood and not (rule.shadow or rule.respond):
                problem = _redundant(rule, cases, reported, deadline)
        except (LimitError, RuntimeError) as error:
            cause = error if isinstance(error, LimitError) else "it is too complex for the solver"
            is_late = time.monotonic() > deadline
            yield rule.place.problem(
                f"this rule{' and those before it were' if is_late else ' was'} not checked: {cause}", None, "warning"
            )
            if is_late:
                return
        else:
            if problem:
                reported.add(rule)
                yield problem


def _never_matches(rule: Rule, cases: list[Scenario], deadline: float) -> Problem | None:
    can_fail = False
    for case in cases:
        model = Model(case, (), False, deadline)
        smt, has_rewrites = model.smt, any(role(each) == "rewrite" and each is not rule for each in case.triggers[0])
        condition = model.condition(rule, model.translator())
        # Between two rewrites, the arguments need not fit the schema.
        facts = True if has_rewrites and role(rule) == "rewrite" else model.assumptions()
        if smt.is_possible(smt.test(condition, "true"), facts) is not False:
            return None
        can_fail |= role(rule) != "allow" and smt.is_possible(smt.any(model.failures), facts) is not False
    advice = "it can still fail on a missing or wrongly typed value, which counts as a match" if can_fail else None
    return rule.place.at("when").problem(
        f"`{rule.name}` can never match: its condition is never true", advice, "warning"
    )


def _redundant(rule: Rule, cases: list[Scenario], reported: set[Trigger], deadline: float) -> Problem | None:
    needed: dict[str, None] = {}
    for case in cases:
        roles = _COVERED_BY.get("deny" if rule.approvers else role(rule), ())
        others = [each for each in case.triggers[0] if role(each) in roles]
        others = [each for each in others if each is not rule and each not in reported]
        if not others:
            return None
        model = Model(case, (), False, deadline)
        smt, translator = model.smt, model.translator()
        misses = {each.name: smt.negate(model.hits(each, translator)) for each in others}
        facts = model.hits(rule, translator), model.assumptions()
        if smt.is_possible(*facts, *misses.values()) is not False:
            return None
        for name in list(misses)[::-1]:
            if smt.is_possible(*facts, *(miss for other, miss in misses.items() if other != name)) is False:
                del misses[name]
        needed |= dict.fromkeys(f"`{name}`" for name in misses)
    message = f"`{rule.name}` is redundant: whenever it applies, so does {' or '.join(needed)}"
    return rule.place.at("id").problem(message, "remove it, or keep it for its `reason`", "warning")

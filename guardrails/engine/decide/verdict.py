"""The rules that matched or failed on one event, and the effect that they add up to."""

from collections.abc import Collection
from operator import attrgetter
from typing import Any, TypeAlias

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.operations import as_bool
from guardrails.events import HOOKS, STRENGTH, Cause, Decision, Effect, Event, RuleFailure
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule

DEFAULT = "default"
"""Stands for a policy's `default` among the names of rules."""
NEUTRAL_ANSWER = "Sorry, this request cannot be completed right now."
"""What the end user is told of a fault. The cause is in the decision's `reason`, and in the log."""
MAX_REASON_LENGTH = 20_000

# Reading a member from its enum costs as much as evaluating a rule.
ALLOW, REWRITE, ASK, DENY = Effect.ALLOW, Effect.REWRITE, Effect.ASK, Effect.DENY
RULE = Cause.RULE
_ORDER = attrgetter("order")
_STANDARD_REASONS = {DENY: "denied by rule {}", ASK: "rule {} needs a person's approval", REWRITE: "changed by rule {}"}
_DEFAULT_REASONS = {DENY: "no rule allows this call", ASK: "no rule allows this call without a person's approval"}

Matches: TypeAlias = dict[Rule, Event | Failure]
"""For each rule that matched, the event as it saw it; for each that could not be evaluated, why not."""


def refuse(decision: Decision, cause: Cause, reason: str) -> Decision:
    """Make `decision` a denial that no rule asked for. The model may read the reason, and the end user may not."""
    decision.effect, decision.cause, decision.reason, decision.asking = DENY, cause, reason, ()
    hook = HOOKS[decision.hook]
    decision.response = hook.refusal(reason) if hook.has_tool else NEUTRAL_ANSWER
    return decision


def add_matches(matches: Matches, hits: list[tuple[Rule, Any]], event: Event) -> None:
    """Record the results of conditions in `matches`. Anything but a bool is a failure."""
    for rule, result in hits:
        if result is not True:
            result = as_bool(result, "the condition")
        if result is not False and rule not in matches:
            matches[rule] = event if result is True else result


def conclude(
    decision: Decision, matches: Matches, default: Effect, approved: Collection[str], evaluation: EvalContext
) -> None:
    """Fill in `decision`, whose `changed` and `response` are those of the rewrites.

    A rule that failed counts at its most restrictive. `approved` names the `ask` rules that a person has agreed to.
    """
    effect, deciding = ALLOW, []
    for rule in sorted(matches, key=_ORDER) if len(matches) > 1 else matches:
        decision.rules.append(rule.name)
        own, seen = rule.effect, matches[rule]
        if type(seen) is Failure:
            decision.failures += (RuleFailure(rule.name, seen.message),)
            own = DENY if own is REWRITE else own
        elif own is ALLOW:
            default = ALLOW
        if own is effect:
            deciding.append(rule)
        elif STRENGTH[own] > STRENGTH[effect]:
            effect, deciding = own, [rule]
    if default is not ALLOW and STRENGTH[default] > STRENGTH[effect]:
        effect, deciding = default, []
    if effect is ASK:
        asking = (*(rule.name for rule in deciding), *([DEFAULT] if default is ASK else []))
        if all(name in approved for name in asking):
            effect, deciding = REWRITE, [rule for rule in matches if rule.effect is REWRITE]
        else:
            decision.asking = asking
    if deciding:
        has_failed = decision.failures and all(type(matches[rule]) is Failure for rule in deciding)
        decision.cause = Cause.RULE_FAILED if has_failed and effect is not ALLOW else RULE
    if effect is ALLOW or (effect is REWRITE and not decision.changed and decision.response is None):
        return
    decision.effect = effect
    if len(deciding) == 1:
        decision.reason = _reason(deciding[0], matches, decision, evaluation)
    else:
        # Rules that share a def fail with the same message, which is given once.
        shown = deciding or [rule for rule in matches if rule.effect is ALLOW]
        distinct = {getattr(matches[rule], "message", rule): rule for rule in reversed(shown)}
        reasons = [_reason(rule, matches, decision, evaluation) for rule in sorted(distinct.values(), key=_ORDER)]
        decision.reason = "; ".join(dict.fromkeys(reasons if deciding else [_DEFAULT_REASONS[effect], *reasons]))
    if effect is not REWRITE:
        decision.response = HOOKS[decision.hook].refusal(decision.reason)
        if decision.failures and not HOOKS[decision.hook].has_tool:
            matched = [rule for rule in deciding if type(matches[rule]) is not Failure]
            if len(matched) < len(deciding):
                decision.response = (
                    "; ".join(_reason(rule, matches, decision, evaluation) for rule in matched) or NEUTRAL_ANSWER
                )
        for rule in deciding:
            if rule.respond and _respond(rule, matches[rule], decision, evaluation):
                break


def _quotable(seen: Event, decision: Decision) -> Event:
    """The event that a reason may quote: redacted by any rewrites, except for arguments, which the model wrote."""
    return seen if decision.hook == "before_tool" else decision.outcome


def _reason(rule: Rule, matches: Matches, decision: Decision, evaluation: EvalContext) -> str:
    seen = matches[rule]
    if isinstance(seen, Failure):
        return f"rule {rule.name} could not be evaluated: {seen.message}"
    if rule.reason:
        try:
            reason = rule.reason.fill(_quotable(seen, decision), evaluation).strip()
        except CelError as error:
            decision.failures += (RuleFailure(rule.name, f"in its reason: {error}"),)
        else:
            # Cut at a space, since half of a secret would get past the log's masking.
            return (
                reason if len(reason) <= MAX_REASON_LENGTH else reason[:MAX_REASON_LENGTH].rpartition(" ")[0] + " ..."
            )
    return _STANDARD_REASONS[rule.effect].format(rule.name)


def _respond(rule: Rule, seen: Event | Failure, decision: Decision, evaluation: EvalContext) -> bool:
    """Whether the rule gave a substitute of its own for the standard refusal."""
    try:
        response = (
            None
            if isinstance(seen, Failure) or not rule.respond
            else rule.respond.fill(_quotable(seen, decision), evaluation)
        )
    except CelError as error:
        decision.failures += (RuleFailure(rule.name, f"in its `respond`: {error}"),)
        return False
    if response is not None:
        decision.response = response
    return response is not None

"""The rules that matched or failed on one event, and the effect that they add up to."""

from collections.abc import Collection
from typing import Any, NamedTuple

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime import as_bool
from guardrails.events import HOOKS, Decision, Effect, Event, RuleFailure
from guardrails.policy.moment import Moment
from guardrails.policy.rules import Rule

DEFAULT = "default"
"""Stands for a policy's `default` among the names of rules."""
MAX_REASON_LENGTH = 20_000
_STRENGTH = {effect: strength for strength, effect in enumerate(Effect)}
_STANDARD_REASONS = {
    Effect.DENY: "denied by rule {}",
    Effect.ASK: "rule {} needs a person's approval",
    Effect.REWRITE: "changed by rule {}",
}
_DEFAULT_REASONS = {
    Effect.DENY: "no rule allows this call",
    Effect.ASK: "no rule allows this call without a person's approval",
}


class Match(NamedTuple):
    effect: Effect
    event: Event
    """The event as the rule saw it."""
    cause: str | None = None
    """Why it could not be evaluated."""


def refuse(decision: Decision, reason: str) -> Decision:
    """Make `decision` a denial with the standard refusal."""
    decision.effect, decision.reason, decision.asking = Effect.DENY, reason, ()
    decision.response = HOOKS[decision.hook].refusal(reason)
    return decision


def cause_of(result: Any) -> str | None:
    """For a condition's result that is not plainly true or false: why it is neither, or `None` if it is one."""
    result = as_bool(result, "the condition")
    return result.message if type(result) is Failure else None


class Verdict:
    def __init__(self, moment: Moment) -> None:
        self.matches: dict[Rule, Match] = {}
        self.substitute: Any = None
        """From the first rewrite that responds."""
        self.allowed = False
        self._moment = moment

    def add(self, hits: list[tuple[Rule, Any]], event: Event) -> None:
        """Take in the conditions that were not false. A rule that fails counts at its most restrictive."""
        for rule, result in hits:
            if result is not True and (cause := cause_of(result)):
                self.fail(rule, event, cause)
            elif result is True or as_bool(result):
                self.matches.setdefault(rule, Match(rule.effect, event))
                self.allowed |= rule.effect is Effect.ALLOW

    def fail(self, rule: Rule, event: Event, cause: str) -> None:
        self.matches.setdefault(
            rule, Match(Effect.DENY if rule.effect is Effect.REWRITE else rule.effect, event, cause)
        )

    def conclude(self, decision: Decision, default: Effect, approved: Collection[str]) -> None:
        """Fill in `decision`. `approved` names the `ask` rules that a person has said yes to."""
        matches = self.matches
        rules = sorted(matches, key=lambda rule: rule.order) if len(matches) > 1 else list(matches)
        if self.allowed:
            default = Effect.ALLOW
        effect = Effect.ALLOW if default is Effect.ASK and DEFAULT in approved else default
        for rule in rules:
            match = matches[rule]
            decision.rules.append(rule.name)
            if match.cause:
                decision.failures += (RuleFailure(rule.name, match.cause),)
            if _STRENGTH[match.effect] > _STRENGTH[effect] and not (
                match.effect is Effect.ASK and rule.name in approved
            ):
                effect = match.effect
        if effect is Effect.REWRITE and not decision.changed and self.substitute is None:
            effect = Effect.ALLOW
        if effect is Effect.ALLOW:
            return
        deciding = [rule for rule in rules if matches[rule].effect is effect]
        reasons = [self._reason(rule, decision) for rule in deciding]
        if not deciding:
            failed_allows = [rule for rule in rules if rule.effect is Effect.ALLOW]
            reasons = [_DEFAULT_REASONS[effect], *(self._reason(rule, decision) for rule in failed_allows)]
        decision.effect, decision.reason = effect, "; ".join(dict.fromkeys(reasons))
        if effect is Effect.REWRITE:
            decision.response = self.substitute
            return
        decision.response = HOOKS[decision.hook].refusal(decision.reason)
        if effect is Effect.ASK:
            decision.asking = (*(rule.name for rule in deciding), *([DEFAULT] if default is Effect.ASK else []))
        else:
            self._respond(deciding, decision)

    def _reason(self, rule: Rule, decision: Decision) -> str:
        match = self.matches[rule]
        if match.cause:
            return f"rule {rule.name} could not be evaluated: {match.cause}"
        if rule.reason:
            try:
                reason = rule.reason.fill(match.event, self._moment).strip()
                return reason if len(reason) <= MAX_REASON_LENGTH else _cut(reason)
            except CelError as error:
                decision.failures += (RuleFailure(rule.name, f"in its reason: {error}"),)
        return _STANDARD_REASONS[match.effect].format(rule.name)

    def _respond(self, deciding: list[Rule], decision: Decision) -> None:
        """The first denial that has a substitute of its own gives it."""
        for rule in deciding:
            if rule.respond and not self.matches[rule].cause:
                try:
                    if (response := rule.respond.fill(self.matches[rule].event, self._moment)) is not None:
                        decision.response = response
                        return
                except CelError as error:
                    decision.failures += (RuleFailure(rule.name, f"in its `respond`: {error}"),)


def _cut(reason: str) -> str:
    """At a space, since half of a secret would get past the log's masking."""
    return reason[:MAX_REASON_LENGTH].rpartition(" ")[0] + " ..."

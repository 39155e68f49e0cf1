"""What a replay cannot know: uncertain tracker values, and effects that depend on data missing from the log."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from math import inf
from typing import Any

from guardrails.authoring.replay.recorded_events import Gap, Unrecorded
from guardrails.authoring.replay.recorded_facts import RecordedFacts
from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.interop import as_data
from guardrails.engine.decide.plans import Plan
from guardrails.events import Decision, Effect, Event, strongest
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule, TrackerSource, Trigger
from guardrails.state import Tracker

PSEUDONYM = "(pseudonym)"
_UNCERTAIN = "was fed by what the log does not hold"
_MESSAGE_FAILURES = ("in its reason", "in its `respond`")


class ReplayContext(EvalContext):
    """The evaluation context of a replay.

    `uncertain_until` maps a key, or a whole tracker's name, to the time until which its value is unknown.
    """

    uncertain_until: dict[str, float]
    has_read_uncertain = False
    recorded: RecordedFacts | None = None

    def fact(self, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        ask = partial(super().fact, name, function, arguments)
        return ask() if self.recorded is None else self.recorded.value(name, arguments, ask)

    def again(self) -> EvalContext:
        other = copy(self).begin(self.transaction)
        other._time = self.time()
        return other

    def key(self, tracker: Tracker, per: Any) -> str | Failure:
        return super().key(tracker, per if type(per) is str else _with_pseudonyms(per))

    def read(self, tracker: Tracker, per: Any) -> Any:
        key = self.key(tracker, per)
        if (
            isinstance(key, str)
            and max(self.uncertain_until.get(key, -inf), self.uncertain_until.get(tracker.name, -inf)) >= self.time()
        ):
            self.has_read_uncertain = True
            return Failure(f"`{tracker.name}` {_UNCERTAIN}")
        return super().read(tracker, per)

    def mark_uncertain(self, source: TrackerSource, event: Event) -> None:
        """Mark the tracker's key as uncertain, because `source` may or may not have added this event."""
        if source.condition is None or source.condition.evaluate(event, self) is not False:
            tracker = source.tracker.stored
            key = self.key(tracker, source.tracker.per.evaluate(event, self))
            self.uncertain_until[key if isinstance(key, str) else tracker.name] = self.time() + (tracker.window or inf)

    def reads_gap(self, trigger: Trigger, gaps: Sequence[Gap]) -> bool:
        return (self.has_read_uncertain and bool(trigger.trackers)) or bool(gaps_read(trigger, gaps))

    def can_add(self, source: TrackerSource, event: Event, gaps: Sequence[Gap]) -> bool:
        """Whether the log holds all that the source needs from this event."""
        try:
            for expression in source.expressions():
                value = expression.evaluate(event, self)
                value = as_data(self, _with_pseudonyms(value) if expression is source.tracker.per else value)
                if value is False and expression is source.condition:
                    break
        except CelError:
            return not self.reads_gap(source, gaps)
        return True


def _with_pseudonyms(per: Any) -> Any:
    """Use pseudonyms in a `per` key: they distinguish keys just as the real values did."""
    if type(per) is Unrecorded:
        return PSEUDONYM + per.written if per.is_pseudonym else per
    if type(per) is dict:
        return {key: _with_pseudonyms(item) for key, item in per.items()}
    return list(map(_with_pseudonyms, per)) if type(per) is list else per


def gaps_read(trigger: Trigger, gaps: Sequence[Gap]) -> list[Gap]:
    return [gap for gap in gaps if any(gap[: len(read)] == read[: len(gap)] for read in trigger.references)]


def unsure_rules(
    plan: Plan, decision: Decision, rules: dict[str, Rule], gaps: Sequence[Gap], evaluation: ReplayContext
) -> list[Rule]:
    """The rules that failed because of missing data. Empty if their results could not have changed the effect."""
    failed = {each.rule: each.cause for each in decision.failures if not each.cause.startswith(_MESSAGE_FAILURES)}
    unsure = [
        rules[name]
        for name, cause in failed.items()
        if name in rules
        and (Unrecorded.__name__ in cause or _UNCERTAIN in cause or evaluation.reads_gap(rules[name], gaps))
    ]
    if not unsure or decision.effect in (Effect.ALLOW, Effect.REWRITE):
        return []
    if decision.changed and any(rule.effect is Effect.REWRITE for rule in unsure):
        return unsure
    sure = [rules[name] for name in decision.rules if name in rules and rules[name] not in unsure]
    may_allow = any(rule.effect is Effect.ALLOW for rule in (*unsure, *(r for r in sure if r.name not in failed)))
    effects = [Effect.DENY if rule.effect is Effect.REWRITE and rule.name in failed else rule.effect for rule in sure]
    weakest = strongest(Effect.ALLOW if may_allow else plan.default, *effects)
    return [] if weakest is decision.effect else unsure

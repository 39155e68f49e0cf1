"""Adding a decided event to the trackers that count it."""

from collections.abc import Collection
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.interop import SCALARS, as_data, readable
from guardrails.cel.runtime import as_bool
from guardrails.engine.plans import Plan
from guardrails.engine.verdict import DENY, refuse
from guardrails.events import Decision, Event, RuleFailure
from guardrails.policy.moment import NO_STORE, Moment
from guardrails.policy.rules import TrackerSource


def keys_of(plan: Plan, event: Event, moment: Moment) -> list[str]:
    """The keys that the plan will most likely use, so that they can be fetched together."""
    keys = [moment.key(tracker.stored, tracker.per.evaluate(event, moment)) for tracker in plan.trackers]
    return [key for key in keys if isinstance(key, str)]


def tally(plan: Plan, decision: Decision, moment: Moment, first_time: bool = True) -> None:
    """An update that fails makes the decision a denial. A call that was asked about is tallied again when answered."""
    always = ("any",) if first_time else ()
    if decision.effect is not DENY:
        failed = add(plan, decision, moment, ("allowed", *always) if decision.response is None else always)
        if not failed:
            return
        refuse(decision, "; ".join(f"{each.rule} could not be updated: {each.cause}" for each in failed))
        decision.rules += [each.rule for each in failed]
        if moment.transaction is not None:
            moment.transaction.discard_adds()
    add(plan, decision, moment, ("denied", *always))


def add(plan: Plan, decision: Decision, moment: Moment, outcomes: Collection[str]) -> list[RuleFailure]:
    """Add to the sources that count one of `outcomes`, and give the failures of those that are enforced."""
    failed = []
    for source in plan.sources:
        if source.outcome in outcomes:
            try:
                _add(source, decision.outcome, moment.again() if source.tracker.shadow else moment)
            except (CelError, ValueError) as error:
                failure = RuleFailure(source.name, str(error))
                decision.failures += () if failure in decision.failures else (failure,)
                failed += [] if source.tracker.shadow else [failure]
    return failed


def _add(source: TrackerSource, event: Event, moment: Moment) -> None:
    if source.condition and not readable(as_bool(source.condition.evaluate(event, moment), "the condition")):
        return
    tracker = source.tracker
    key = moment.key(tracker.stored, tracker.per.evaluate(event, moment))
    if isinstance(key, Failure):
        raise CelError(key.message)
    if moment.transaction is None:
        raise CelError(NO_STORE.message)
    value: Any = source.value.evaluate(event, moment) if source.value else None
    moment.transaction.add(tracker.stored, key, value if type(value) in SCALARS else as_data(moment, value))

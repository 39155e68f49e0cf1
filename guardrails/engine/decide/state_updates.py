"""Adding a decided event to the trackers that count it."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.decimals import LongDecimal
from guardrails.cel.runtime.interop import SCALARS, as_data, plain, readable
from guardrails.cel.runtime.operations import as_bool
from guardrails.engine.decide.plans import Plan, RuleIndex
from guardrails.engine.decide.verdict import DENY, refuse
from guardrails.events import Cause, Decision, Event, RuleFailure
from guardrails.policy.eval_context import NO_STORE, EvalContext
from guardrails.policy.rules import TrackerSource


def keys_of(plan: Plan, event: Event, evaluation: EvalContext) -> list[str]:
    """The keys that the plan will most likely use, so that they can be fetched together."""
    keys = [evaluation.key(tracker.stored, tracker.per.evaluate(event, evaluation)) for tracker in plan.trackers]
    return [key for key in keys if isinstance(key, str)]


def state_behind(decision: Decision, index: RuleIndex, evaluation: EvalContext) -> dict[str, Any]:
    """For the log: what the rules that matched read, before this event. Of a set or a text, only its size."""
    names = [*decision.rules, *(decision.shadow.rules if decision.shadow else ())]
    found = {}
    for tracker in (
        each for name in names if name in index.rules_by_name for each in index.rules_by_name[name].trackers
    ):
        key = evaluation.key(tracker.stored, tracker.per.evaluate(decision.outcome, evaluation.again()))
        if isinstance(key, str) and evaluation.transaction is not None:
            value = evaluation.transaction.read(tracker.stored, key)
            size = None if isinstance(value, int | float | Decimal) else sum(1 for _ in value)
            found[tracker.stored.name] = (
                {"size": size} if size is not None else float(value) if type(value) is Decimal else value
            )
    return found


def update_trackers(plan: Plan, decision: Decision, evaluation: EvalContext, first_time: bool = True) -> None:
    """An update that fails makes the decision a denial. A call that was asked about comes here again when answered."""
    always = ("any",) if first_time else ()
    if decision.effect is not DENY:
        failed = add(plan, decision, evaluation, ("allowed", *always) if decision.response is None else always)
        if not failed:
            return
        reason = "; ".join(f"{each.rule} could not be updated: {each.cause}" for each in failed)
        refuse(decision, Cause.RULE_FAILED, reason)
        decision.rules += [each.rule for each in failed]
        if evaluation.transaction is not None:
            evaluation.transaction.discard_adds()
    add(plan, decision, evaluation, ("denied", *always))


def add(plan: Plan, decision: Decision, evaluation: EvalContext, outcomes: Collection[str]) -> list[RuleFailure]:
    """Add to the sources that count one of `outcomes`, and give the failures of those that are enforced."""
    failed = []
    for source in plan.sources:
        if source.outcome in outcomes:
            try:
                _add(source, decision.outcome, evaluation.again() if source.tracker.shadow else evaluation)
            except (CelError, ValueError) as error:
                failure = RuleFailure(source.name, str(error))
                decision.failures += () if failure in decision.failures else (failure,)
                failed += [] if source.tracker.shadow else [failure]
    return failed


def _add(source: TrackerSource, event: Event, evaluation: EvalContext) -> None:
    if source.condition and not readable(as_bool(source.condition.evaluate(event, evaluation), "the condition")):
        return
    tracker = source.tracker
    key = evaluation.key(tracker.stored, tracker.per.evaluate(event, evaluation))
    if isinstance(key, Failure):
        raise CelError(key.message)
    if evaluation.transaction is None:
        raise CelError(NO_STORE.message)
    value: Any = source.value.evaluate(event, evaluation) if source.value else None
    if type(value) not in SCALARS:
        number = plain(value) if tracker.stored.type == "sum" else None
        value = number.exact if type(number) is LongDecimal else as_data(evaluation, value)
    evaluation.transaction.add(tracker.stored, key, value)

"""Questions: keeping what an `ask` was about, and turning an answer into the final decision."""

from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.interop import SCALARS, as_data, plain
from guardrails.engine.hooks import Reply
from guardrails.engine.judging import judge, undecided
from guardrails.engine.plans import Plan
from guardrails.engine.tallying import add, tally
from guardrails.engine.verdict import DEFAULT, refuse
from guardrails.events import HOOKS, Decision, Effect, Event
from guardrails.policy.moment import Moment
from guardrails.state import Question, StateError, Transaction, fingerprint

_UNREADABLE = "$unreadable"
_TICKET_PREFIX = "call:"


def snapshot(value: Any, frame: Frame, depth: int = 0) -> Any:
    """`value` as the store can keep it. Of an object that no rule could read, only the class is kept."""
    if type(value) in SCALARS or isinstance(value, Decimal | date | time | timedelta):
        return value
    data = plain(value)
    if type(data) is Failure:
        return {_UNREADABLE: type(value).__name__}
    if type(data) is not list and type(data) is not dict:
        return as_data(frame, data)
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    frame.spend(8 * len(data))
    if type(data) is list:
        return [snapshot(item, frame, depth + 1) for item in data]
    return {plain(key): snapshot(item, frame, depth + 1) for key, item in data.items()}


def _digest(value: Any) -> str:
    return fingerprint(snapshot(value, Frame()))


def ticket_for(session: Any, tool: Any, call_id: Any) -> str:
    """Where the id of a call's latest question is kept, for a host that remembers only the call."""
    return _TICKET_PREFIX + _digest([session, tool, call_id])


def is_open_question(question: Question) -> bool:
    return not question.id.startswith(_TICKET_PREFIX)


def keep_question(transaction: Transaction, decision: Decision, lifetime: float, ticket_lifetime: float) -> None:
    """Raises `StateError` if the call cannot be kept."""
    frame, now = Frame(), transaction.now
    try:
        question = Question(
            id=decision.id,
            tool=decision.tool,
            args=snapshot(decision.args, frame),
            original_args=snapshot(decision.event["args"], frame),
            session=snapshot(decision.session, frame),
            context=snapshot(decision.context, frame),
            call_id=snapshot(decision.call_id, frame),
            rules=list(decision.asking),
            reason=decision.reason,
            asked=now,
            expires=now + lifetime,
        )
        transaction.put_question(question)
        if decision.call_id is not None:
            # It outlives the question, so that a late answer meets a denial and not a fresh judgement.
            pointer = replace(question, args=None, original_args=None, context=None, reason="", ticket=question.id)
            ticket = ticket_for(decision.session, decision.tool, decision.call_id)
            transaction.put_question(replace(pointer, id=ticket, expires=now + max(lifetime, ticket_lifetime)))
    except (CelError, ValueError, TypeError) as error:
        raise StateError(f"the call cannot be kept for an approval: {error}") from None


def event_of(question: Question | None) -> Event:
    if question is None:
        return {"tool": {"name": None}, "args": {}, "session": None, "context": {}}
    return {
        "tool": {"name": question.tool},
        "args": question.original_args,
        "session": question.session,
        "context": question.context,
    }


def settle(plan: Plan, question: Question, reply: Reply, moment: Moment) -> Decision:
    """The final decision on a question that was open."""
    live, answer, schema = reply.event, reply.answer, reply.schema or plan.schema
    event = live or event_of(question)
    objection = _objection(question, live)
    if answer.approved and objection is None:
        mark = moment.transaction.checkpoint() if moment.transaction else {}
        decision = judge(plan, event, moment, schema, approved=question.rules)
        if decision.response is not None or _digest(decision.args) == fingerprint(question.args):
            return decision
        # A rewrite now gives other arguments than the ones that were approved.
        if moment.transaction:
            moment.transaction.rollback(mark)
        decision.effect, decision.asking = Effect.ASK, tuple(question.rules)
        decision.reason = f"{question.reason} (the arguments have changed since it was approved)"
        decision.response = HOOKS[decision.hook].refusal(decision.reason)
        return decision
    decision = undecided("before_tool", event)
    decision.outcome = event | {"args": question.args}
    decision.rules = [name for name in question.rules if name != DEFAULT]
    refuse(decision, objection or f"{question.reason} ({reply.why_not})")
    tally(plan, decision, moment, first_time=False)
    return decision


def _objection(question: Question, live: Event | None) -> str | None:
    if live is None:
        lost = _UNREADABLE in repr(question.original_args)
        return (
            "these arguments could not be stored, so only the `ask` decision itself can be resolved" if lost else None
        )
    asked = [question.tool, question.session, question.original_args]
    if _digest([live["tool"]["name"], live["session"], live["args"]]) != fingerprint(asked):
        return "the answer was given for another call"
    return None


def count_anyway(plan: Plan, question: Question, moment: Moment) -> Decision:
    """For a call that a person let through in the host's own prompt: it has run, so it counts in any case."""
    decision = undecided("before_tool", event_of(question))
    decision.outcome = decision.event | {"args": question.args}
    decision.rules = [name for name in question.rules if name != DEFAULT]
    add(plan, decision, moment, ("allowed",))
    return decision

"""Questions: keeping what an `ask` was about, and turning an answer into the final decision."""

from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.frame import Frame
from guardrails.engine.hooks import Reply
from guardrails.engine.judging import judge, undecided
from guardrails.engine.notes import put_note
from guardrails.engine.plans import Plan
from guardrails.engine.snapshots import UNREADABLE, digest, snapshot
from guardrails.engine.tallying import add, tally
from guardrails.engine.verdict import DEFAULT, refuse
from guardrails.events import HOOKS, Decision, Effect, Event
from guardrails.policy.moment import Moment
from guardrails.state import Question, StateError, Transaction, fingerprint


def ticket_for(session: Any, tool: Any, call_id: Any) -> list[Any]:
    """The key of the note that holds the id of a call's latest question, for a host that remembers only the call."""
    return ["question", session, tool, call_id]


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
            ticket = ticket_for(decision.session, decision.tool, decision.call_id)
            put_note(transaction, ticket, question.id, max(lifetime, ticket_lifetime))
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
        if decision.response is not None or digest(decision.args) == fingerprint(question.args):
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
        lost = UNREADABLE in repr(question.original_args)
        return (
            "these arguments could not be stored, so only the `ask` decision itself can be resolved" if lost else None
        )
    asked = [question.tool, question.session, question.original_args]
    if digest([live["tool"]["name"], live["session"], live["args"]]) != fingerprint(asked):
        return "the answer was given for another call"
    return None


def count_anyway(plan: Plan, question: Question, moment: Moment) -> Decision:
    """For a call that a person let through in the host's own prompt: it has run, so it counts in any case."""
    decision = undecided("before_tool", event_of(question))
    decision.outcome = decision.event | {"args": question.args}
    decision.rules = [name for name in question.rules if name != DEFAULT]
    add(plan, decision, moment, ("allowed",))
    return decision

"""Questions: keeping what an `ask` was about, and turning an answer into the final decision."""

from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.notes import put_note
from guardrails.engine.approvals.snapshots import digest, is_whole, snapshot
from guardrails.engine.decide.judge import judge, new_decision
from guardrails.engine.decide.plans import Plan
from guardrails.engine.decide.state_updates import add, update_trackers
from guardrails.engine.decide.verdict import DEFAULT, refuse
from guardrails.engine.hooks import Reply
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import HOOKS, Cause, Decision, Effect, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.state import Question, StateError, Transaction, fingerprint

DEFAULT_QUESTION_TTL = 24 * 3600.0
_ASKED_AGAIN = " (the arguments have changed since it was approved)"


def question_id_key(session: Any, tool: Any, call_id: Any) -> list[Any]:
    """The key of the note that holds the id of a call's latest question, for a host that remembers only the call."""
    return ["question", session, tool, call_id]


def keep_question(
    transaction: Transaction, decision: Decision, policies: list[str], lifetime: float, id_lifetime: float
) -> None:
    """Raises `StateError` if the call cannot be kept."""
    frame, now = Frame(), transaction.now if decision.time is None else decision.time
    try:
        question = Question(
            id=decision.id,
            tool=decision.tool,
            args=snapshot(decision.args, frame),
            original_args=None if decision.event is decision.outcome else snapshot(decision.event["args"], frame),
            converted_args=decision.before_rewrites and snapshot(decision.before_rewrites["args"], frame),
            null_defaults=None if decision.null_defaults is None else sorted(decision.null_defaults),
            policies=policies,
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
            # It outlives the question, so that a late answer is denied, and the call is not judged afresh.
            key = question_id_key(decision.session, decision.tool, decision.call_id)
            put_note(transaction, key, question.id, max(lifetime, id_lifetime))
    except (CelError, ValueError, TypeError) as error:
        raise StateError(f"the call cannot be kept for an approval: {error}") from None


def is_ours(question: Question, policies: list[str]) -> bool:
    """Guards in one folder share a store, and only the policies that asked may judge the answer."""
    return not set(policies).isdisjoint(question.policies or ())


def event_of(question: Question | None) -> Event:
    if question is None:
        return {"tool": {"name": None}, "args": {}, "session": None, "context": {}}
    return {
        "tool": {"name": question.tool},
        "args": question.args if question.original_args is None else question.original_args,
        "session": question.session,
        "context": question.context,
    }


def final_decision(plan: Plan, question: Question, reply: Reply, evaluation: EvalContext) -> Decision:
    """The final decision on a question that was open."""
    mismatch = _mismatch(question, reply.event)
    if reply.answer.approved and mismatch is None:
        decision = _judge_again(plan, question, reply, evaluation)
        if decision.response is None:
            decision.cause = Cause.ANSWER
        return decision
    decision = _as_asked(question, _event_for(question, reply))
    refuse(
        decision,
        Cause.INVALID_ANSWER if mismatch else Cause.ANSWER,
        mismatch or f"{question.reason} ({reply.why_not})",
    )
    update_trackers(plan, decision, evaluation, first_time=False)
    return decision


def _judge_again(plan: Plan, question: Question, reply: Reply, evaluation: EvalContext) -> Decision:
    assert evaluation.transaction is not None
    schema, event = reply.schema or plan.schema, _event_for(question, reply)
    stored = question.args if question.converted_args is None else question.converted_args
    # The converted arguments come second: they have the generated defaults, but not the application's own objects.
    candidates = [event, *([event | {"args": stored}] if is_whole(stored) else [])]
    if question.null_defaults is not None and schema is None:  # only the host that asked can convert what it was sent
        properties = {name: {"default": None} for name in question.null_defaults}
        schema, candidates = ToolSchema(question.tool, {"properties": properties}).converted, candidates[-1:]
    evaluation.asked, mark = question.asked, evaluation.transaction.checkpoint()
    for candidate in candidates:
        decision = judge(plan, candidate, evaluation, schema, approved=question.rules)
        if decision.response is not None or digest(decision.args) == fingerprint(question.args):
            return decision
        evaluation.transaction.rollback(mark)
    evaluation.asked = None
    decision = judge(plan, candidates[0], evaluation, schema, question.rules)
    if decision.response is None:
        evaluation.transaction.rollback(mark)
        decision.effect, decision.cause, decision.asking = Effect.ASK, Cause.ARGUMENTS_CHANGED, tuple(question.rules)
        decision.reason = question.reason.removesuffix(_ASKED_AGAIN) + _ASKED_AGAIN
        decision.response = HOOKS[decision.hook].refusal(decision.reason)
    return decision


def _as_asked(question: Question, event: Event) -> Decision:
    decision = new_decision("before_tool", event)
    decision.outcome, decision.cause = event | {"args": question.args}, Cause.ANSWER
    decision.rules = [name for name in question.rules if name != DEFAULT]
    return decision


def _event_for(question: Question, reply: Reply) -> Event:
    if reply.event is None:
        return event_of(question)
    # A decision holds the caller's own context, which may since have been reused for someone else.
    is_stale = reply.is_from_decision and digest(reply.event["context"]) != fingerprint(question.context)
    return reply.event | {"context": question.context} if is_stale else reply.event


def _mismatch(question: Question, live: Event | None) -> str | None:
    asked = event_of(question)
    if live is not None:
        return None if _call_digest(live) == _call_digest(asked) else "the answer was given for another call"
    return None if is_whole(asked["args"]) else "these arguments could not be stored; resolve the decision, not its id"


def _call_digest(event: Event) -> str:
    return digest([event["tool"]["name"], event["session"], event["args"]])


def count_finished_call(plan: Plan, question: Question, evaluation: EvalContext) -> Decision:
    """For a call that a person let through in the host's own prompt: it has run, so it counts in any case."""
    decision = _as_asked(question, event_of(question))
    add(plan, decision, evaluation, ("allowed",))
    return decision

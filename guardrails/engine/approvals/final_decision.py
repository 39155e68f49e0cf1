"""Turning an approved or rejected question into a decision about its call."""

from typing import Any

from guardrails.engine.approvals.snapshots import digest, is_whole
from guardrails.engine.decide.judge import judge, new_decision
from guardrails.engine.decide.plans import Plan
from guardrails.engine.decide.verdict import DEFAULT
from guardrails.engine.hooks import Reply, call_event
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import HOOKS, Cause, Decision, Effect, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.state import Question, fingerprint

_ASKED_AGAIN = " (the arguments have changed since it was approved)"


def event_for(question: Question | None, reply: Reply) -> Event:
    """The caller's live event if there is one, but always for the requester: a manager may be the one who resumes."""
    if question is None or question.args is None:
        return reply.event or call_event(question and question.tool, None, question and question.session, None)
    if reply.event is None:
        return call_event(question.tool, _sent_args(question), question.session, question.context)
    live, asked = reply.event["context"], question.context
    # A decision holds the caller's own context object, which may since have been reused for someone else.
    is_same = digest(_user(live) if reply.is_from_host else live) == fingerprint(
        _user(asked) if reply.is_from_host else asked
    )
    if is_same and digest(reply.event["session"]) == fingerprint(question.session):
        return reply.event
    return reply.event | {"session": question.session, "context": asked}


def mismatch(question: Question, reply: Reply) -> str | None:
    """Why the reply cannot be applied to this question."""
    if reply.event is None:
        is_usable = reply.approved is False or reply.only_answers or is_whole(_sent_args(question))
        return None if is_usable else "these arguments could not be stored; resolve the decision, not its id"
    live = digest([reply.event["tool"]["name"], reply.event["args"], reply.call_id])
    is_same = live == fingerprint([question.tool, _sent_args(question), question.call_id])
    return None if is_same or question.reservation is not None else "the answer was given for another call"


def _sent_args(question: Question) -> Any:
    return question.args if question.original_args is None else question.original_args


def _user(context: Any) -> Any:
    user = context.get("user") if isinstance(context, dict) else None
    return user.get("id", user.get("email")) if isinstance(user, dict) else user


def as_asked(question: Question, event: Event) -> Decision:
    """An allow of the call as the approver saw it, with no rule judged again."""
    decision = new_decision("before_tool", event)
    decision.cause, decision.call_id = Cause.ANSWER, question.call_id
    decision.outcome = event if question.args is None else event | {"args": question.args}
    decision.rules = [name for name in question.rules if name != DEFAULT]
    return decision


def judge_again(plan: Plan, question: Question, reply: Reply, evaluation: EvalContext) -> Decision:
    """Judge and count an approved call on the present state. It runs only with the arguments that were approved."""
    assert evaluation.transaction is not None
    schema, event = reply.schema or plan.schema, event_for(question, reply)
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

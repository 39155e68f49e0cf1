"""Asking a person through ADK's tool confirmation.

A call has one slot for an answer, which the tool may want too. The session's history tells whose question each answer
is for, so every question gets its own, in any process.
"""

from typing import Any, NamedTuple

from google.adk.events import Event
from google.adk.flows.llm_flows.functions import generate_request_confirmation_event
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types
from pydantic_core import to_jsonable_python

from guardrails import Decision, Effect
from guardrails.host import ToolCall
from guardrails.sensitive import redact

from ._compat import Context, enqueue_event, event_queue, invocation_of, is_node
from .binding import AdkBinding, is_live

_REQUEST = "adk_request_confirmation"
_OURS = "guardrails"


class Exchange(NamedTuple):
    asked: dict[str, Any] | None
    """What a guard put in its question; `None` if the question was the tool's own."""
    answer: ToolConfirmation


def take_answers(context: Context) -> list[Exchange]:
    """Every answer about this call, oldest first. Only one to the tool's own question is left in the slot."""
    if context.tool_confirmation is None or is_node(context):
        return []
    asked: dict[str | None, Any] = {}
    exchanges = []
    for event in context.session.events:
        for request in event.get_function_calls():
            args = request.args or {}
            if request.name == _REQUEST and args["originalFunctionCall"].get("id") == context.function_call_id:
                payload = args["toolConfirmation"].get("payload")
                asked[request.id] = payload.get(_OURS) if isinstance(payload, dict) else None
        for reply in event.get_function_responses():
            if event.author == "user" and reply.id in asked and reply.response is not None:
                exchanges.append(Exchange(asked[reply.id], ToolConfirmation.from_response_dict(reply.response)))
    if exchanges:
        own = [each.answer for each in exchanges if each.asked is None or each.asked["for_tool_too"]]
        context.tool_confirmation = own[-1] if own else None
    return exchanges


def declined(exchanges: list[Exchange]) -> Exchange | None:
    """A question that was declined. A "no" stands, whichever guard asked and whatever the rules now say."""
    return next((each for each in exchanges if each.asked and not each.answer.confirmed), None)


async def decide(binding: AdkBinding, call: ToolCall, context: Context, exchanges: list[Exchange]) -> Decision:
    """The decision on a call, given the answers so far. It is an `ask` only if ADK can deliver the question."""
    invocation, answer = invocation_of(context), context.tool_confirmation
    has_answer, question = bool(exchanges or answer), None
    if is_node(context) and answer is not None:
        question = await call.question_id()
    elif exchanges:
        asked, answer = declined(exchanges) or exchanges[-1]
        question = (
            asked["id"] if asked and (not answer.confirmed or asked["policies"] == binding.policy_names) else None
        )
    if question is not None and answer is not None:
        # ADK does not say who answered: the session's user is the requester. The client may say so in the payload.
        given = answer.payload if isinstance(answer.payload, dict) else {}
        decision = await call.resume(
            question, {"approved": answer.confirmed, "by": given.get("by"), "note": given.get("note")}
        )
    else:
        decision = await (call.before() if binding.approver is None else call.admit())
    if decision.effect is not Effect.ASK:
        return decision
    cannot_ask = binding.run(invocation).nested or is_live(invocation) or (has_answer and asks_only_once(context))
    return await call.decline(decision.id) if cannot_ask else decision


def asks_only_once(context: Context) -> bool:
    """Whether this call is in a node, whose parent would take a second question for the node's result."""
    invocation = invocation_of(context)
    is_inner = getattr(invocation.agent, "mode", None) == "single_turn" and "/" in (invocation.node_path or "")
    return is_inner or is_node(context) or event_queue(invocation) is None


def ask(binding: AdkBinding, decision: Decision, context: Context, for_tool_too: bool) -> None:
    args = to_jsonable_python(decision.args, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    question = {
        "id": decision.id,
        "policies": binding.policy_names,
        "rules": list(decision.asking),
        "args": redact(args, ["secret"]),  # a rewrite may have put one in
        "for_tool_too": for_tool_too,
    }
    hint = decision.reason + (" (this also answers the tool's own request for confirmation)" if for_tool_too else "")
    context.request_confirmation(hint=hint, payload={_OURS: question})
    context.actions.skip_summarization = True


async def deliver_further_question(name: str, context: Context) -> None:
    """ADK sends no question that arises while it resumes a call, which would leave the call waiting for ever."""
    invocation, call_id = invocation_of(context), context.function_call_id
    if call_id not in context.actions.requested_tool_confirmations or asks_only_once(context):
        return
    original = next(
        event
        for event in reversed(context.session.events)
        if any(each.id == call_id and each.name == name for each in event.get_function_calls())
    )
    waiting = Event(author=original.author, actions=context.actions, content=types.Content())
    if event := generate_request_confirmation_event(invocation, original, waiting):
        event.isolation_scope, event.node_info.path = original.isolation_scope, original.node_info.path
        context.actions.skip_summarization = True
        await enqueue_event(invocation, event)

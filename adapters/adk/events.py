"""Events on their way to the client and the session: results and answers that no other hook sees."""

from typing import Any

from google.adk.events import Event
from google.genai import types

from guardrails.host import ToolCall, as_text

from ._compat import InvocationContext
from .binding import AdkBinding
from .contents import parts_of, text_content, text_of, with_response, with_text
from .model_hooks import judge_answer


async def judge_results(binding: AdkBinding, invocation: InvocationContext, event: Event) -> None:
    run = binding.run(invocation)
    if run.last_event is event:  # the callbacks of several agents may be watching
        return
    run.last_event = event
    # A generator or a node that serves as a tool sends what it yields to the client, ahead of `after_tool`.
    call_ids = (path.rpartition("/")[2].partition("@")[2] for path in _paths(event))
    if run.yielding and (call := next(filter(None, map(run.yielding.get, call_ids)), None)):
        if event.output is not None:
            event.output = (await call.after_part(event.output)).result
        if (text := text_of(event.content)) and (judged := (await call.after_part(text)).result) != text:
            _replace_text(event, as_text(judged))
    if not binding.sees_events or event.content is None:
        return
    if event.author == "user" and (changes := await judge_responses(binding, invocation, event.content)):
        event.content = with_responses(event.content, changes)
    for result in (part.code_execution_result for part in parts_of(event.content)):
        if result and (code := run.code.pop(event.author, None)):
            result.output = as_text((await code.after(result.output or "")).result)


async def judge_responses(
    binding: AdkBinding, invocation: InvocationContext, content: types.Content | None
) -> dict[str, Any]:
    """By call id: the new value of each result that the client sent, if the rules change it."""
    changes = {}
    for response in (part.function_response for part in parts_of(content)):
        if response and response.id and (request := _request(invocation, response.id)):
            call, author = request
            caller = await binding.caller_of(invocation, agent=author)
            decision = await ToolCall(binding, caller, call.name or "", call.args, call.id).after(response.response)
            if decision.response is not None or decision.changed:
                changes[response.id] = decision.result
    return changes


def _request(invocation: InvocationContext, call_id: str) -> tuple[types.FunctionCall, str] | None:
    """The call and its author, unless it is ADK's own request for a confirmation, a credential or an input."""
    for event in reversed(invocation.session.events):
        for call in event.get_function_calls():
            if call.id == call_id:
                return None if (call.name or "").startswith("adk_request_") else (call, event.author)
    return None


def with_responses(content: types.Content, changes: dict[str, Any]) -> types.Content:
    parts = [
        with_response(part, changes[response.id])
        if (response := part.function_response) and response.id is not None and response.id in changes
        else part
        for part in parts_of(content)
    ]
    return types.Content(role=content.role, parts=parts)


def _paths(event: Event) -> list[str]:
    """The node that made an event, and those whose output it is."""
    return [event.node_info.path, *(event.node_info.output_for or ())]


async def judge_answers(binding: AdkBinding, invocation: InvocationContext, event: Event) -> None:
    """For the answer of a custom or remote agent or of a callback, and a workflow's output."""
    run, text = binding.run(invocation), text_of(event.content)
    if run.nested or event.author == "user":
        return
    if text and event.partial:
        event.content = None if binding.holds_output and text not in run.pieces else event.content
    elif text and text not in run.cleared and event.is_final_response() and not event.get_function_calls():
        judged, is_substitute = await judge_answer(binding, invocation, text, event.author)
        if is_substitute:
            event.content = text_content(text)  # its other parts go too
        if judged != text:
            _replace_text(event, as_text(judged))
    is_output = event.output is not None and not text and any("/" not in path for path in _paths(event))
    if is_output and as_text(event.output) not in run.cleared:
        event.output, _ = await judge_answer(binding, invocation, event.output, event.author)


def _replace_text(event: Event, new: str) -> None:
    """ADK has by now copied the text to the agent's `output_key` and to its output as a node."""
    old, changes = text_of(event.content), event.actions.state_delta
    changes.update({key: new for key, value in changes.items() if isinstance(value, str) and value == old})
    if isinstance(event.output, str) and event.output == old:
        event.output = new
    event.content = with_text(event.content, new)


def withhold(event: Event, refusal: Any) -> None:
    """For an event that could not be judged."""
    if text_of(event.content):
        _replace_text(event, as_text(refusal))
    if event.output is not None:
        event.output = refusal
    for part in parts_of(event.content) if isinstance(refusal, dict) else ():
        if part.code_execution_result:
            part.code_execution_result.output = as_text(refusal)
        elif part.function_response:
            part.function_response.response = refusal

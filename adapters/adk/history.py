"""Masking the events of a session that the guard did not judge live, such as those that the application appended."""

from google.adk.events import Event
from google.adk.models import LlmResponse
from google.genai import types

from guardrails.host import REFUSED_MESSAGE, Caller, History, ModelCall, PastCall, PastMessage, from_text

from ._compat import InvocationContext
from .binding import AdkBinding, agent_name
from .contents import parts_of, response_text, text_content, text_of, with_response, with_text

_JUDGED = "guardrails_judged"
"""In the metadata of a model's reply: the `History.mark` of each guard under which the agent ran."""


def mark(binding: AdkBinding, invocation: InvocationContext, reply: LlmResponse) -> None:
    """ADK stores the metadata with the event, so that any process knows the turn as a guarded one."""
    marked, agent = binding.run(invocation).agents_with_marked_calls, agent_name(invocation)
    if agent in marked or reply.partial or not (history := History(ModelCall(binding, Caller()))).has_rules:
        return
    if history.only_arguments:
        if not _calls(reply.content):
            return
        marked.add(agent)
    notes = reply.custom_metadata or {}
    reply.custom_metadata = notes | {_JUDGED: sorted({*notes.get(_JUDGED, ()), history.mark()})}


async def mask_events(binding: AdkBinding, invocation: InvocationContext) -> None:
    """Changes this run's copy of the session. What is stored stays as it is."""
    if not History(ModelCall(binding, Caller())).has_rules:
        return
    events = invocation.session.events
    if all(event.invocation_id == invocation.invocation_id and event.author == "user" for event in events):
        return
    history = History(await binding.model_call(invocation))
    judged = _judged(events, history.mark(), invocation.invocation_id)
    if len(judged) == len(events):
        return
    only_calls = history.only_arguments
    found = [
        (at, *each)
        for at, event in enumerate(events)
        if not only_calls or (at not in judged and _calls(event.content))
        for each in _messages(event, at in judged)
    ]
    for position, new in (await history.masked([message for _, _, message in found])).items():
        at, part, _ = found[position]
        events[at] = events[at].model_copy(update={"content": _saying(events[at].content, part, new)})


def _judged(events: list[Event], mark: int, current: str) -> set[int]:
    """The positions of what a guarded agent did, and of the user's messages that it went on to answer."""
    last = {
        (event.invocation_id, author): at
        for at, event in enumerate(events)
        if event.custom_metadata and mark in event.custom_metadata.get(_JUDGED, ())
        for author in (event.author, "user")
    }
    last[current, "user"] = len(events)
    return {
        at
        for at, event in enumerate(events)
        if event.content is None
        or last.get((event.invocation_id, event.author), -1) >= (at if event.author == "user" else 0)
    }


def _calls(content: types.Content | None) -> list[types.FunctionCall]:
    return [part.function_call for part in parts_of(content) if part.function_call]


def _messages(event: Event, is_judged: bool) -> list[tuple[int | None, PastMessage]]:
    """One for each tool's response, with the index of its part, and one for the rest."""
    found: list[tuple[int | None, PastMessage]] = []
    parts = parts_of(event.content)
    for index, part in enumerate(() if is_judged else parts):
        if (result := part.function_response) and not (result.name or "").startswith("adk_request_"):
            text = response_text(result.response)
            found.append((index, PastMessage("tool", text, call_id=result.id or result.name, tool=result.name)))
        elif part.code_execution_result:
            found.append((index, PastMessage("tool", part.code_execution_result.output or "", tool="execute_code")))
    made, text = _calls(event.content), "" if is_judged else text_of(event.content)
    role = "user" if event.author == "user" and event.content and event.content.role != "model" else "assistant"
    if made:
        calls = tuple(PastCall(call.name or "unknown", call.args or {}, call.id or call.name) for call in made)
        is_adks = any(call.name.startswith("adk_request_") for call in calls)
        found.append((None, PastMessage(role, text, calls, is_judged=is_judged or is_adks)))
    elif text:
        found.append((None, PastMessage(role, text)))
    return found


def _saying(content: types.Content | None, index: int | None, new: PastMessage) -> types.Content:
    assert content is not None
    parts, args = list(parts_of(content)), (call.args for call in new.calls)
    if index is not None:
        if output := parts[index].code_execution_result:
            parts[index] = types.Part(code_execution_result=output.model_copy(update={"output": new.text}))
        else:
            parts[index] = with_response(parts[index], from_text(new.text))
        return types.Content(role=content.role, parts=parts)
    if new.text == REFUSED_MESSAGE and not any(part.function_response for part in parts):
        return text_content(new.text, "user")
    for at, part in enumerate(parts):
        if call := part.function_call:
            parts[at] = part.model_copy(update={"function_call": call.model_copy(update={"args": next(args)})})
    changed = types.Content(role=content.role, parts=[part for part in parts if new.calls or not part.thought])
    return changed if new.text == text_of(content) else with_text(changed, new.text)

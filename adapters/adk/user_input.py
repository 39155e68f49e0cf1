"""`before_agent`: the user's message, and any tool results that the client sends in one."""

from typing import Any, TypedDict

from google.adk.events import Event
from google.genai import types

from guardrails.host import as_json, as_text

from ._compat import InvocationContext
from .binding import AdkBinding, agent_name, is_live
from .contents import parts_of, text_content, text_of, with_text
from .events import judge_responses, with_responses
from .history import mask_events

HOOKS = frozenset({"before_agent", "after_tool"})
"""The hooks whose rules can change a message."""
WITHHELD = "[a policy withheld this message]"
_TEXT_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")
_AMENDS = "guardrails-amends-"


class Amendment(TypedDict, total=False):
    text: str
    results: dict[str, Any]
    withheld: bool


def amended(message: types.Content, amendment: Amendment) -> types.Content:
    if amendment.get("withheld"):
        ids = [part.function_response.id or "" for part in parts_of(message) if part.function_response]
        answers = types.Content(role="user", parts=[part for part in parts_of(message) if part.function_response])
        return with_responses(answers, dict.fromkeys(ids, WITHHELD)) if ids else text_content(WITHHELD, "user")
    message = with_responses(message, amendment.get("results", {}))
    return with_text(message, amendment["text"]) if "text" in amendment else message


async def judge_message(binding: AdkBinding, invocation: InvocationContext, message: types.Content) -> Amendment:
    """A refusal is left in the run, for whichever hook can next end it."""
    run, hooks = binding.run(invocation), binding.hooks
    run.is_input_judged = True
    amendment: Amendment = {}
    try:
        if "after_tool" in hooks and (results := await judge_responses(binding, invocation, message)):
            amendment["results"] = as_json(results)
        if "before_agent" in hooks and not all(part.function_response for part in parts_of(message)):
            decision = await (await binding.model_call(invocation)).before_agent(text_of(message))
            if decision.response is not None:
                run.refusal = as_text(decision.response)
            elif decision.changed:
                amendment["text"] = decision.text
    except Exception as error:
        run.refusal = binding.refusal("before_agent", invocation, error)
    return amendment if run.refusal is None else {"withheld": True}


async def refusal_of_run(binding: AdkBinding, invocation: InvocationContext) -> str | None:
    """Why the run must not start, if it must not."""
    run = binding.run(invocation)
    async with run.input_lock:
        if not run.started and is_live(invocation) and (missed := list(filter(binding.enforces, _TEXT_HOOKS))):
            reason = f"live mode is refused, since it would not pass the `{missed[0]}` rules"
            run.refusal = binding.refusal("before_agent", invocation, reason)
        elif not run.started and not run.nested:
            if not HOOKS.isdisjoint(binding.hooks):
                await _judge_stored(binding, invocation)
            await mask_events(binding, invocation)
        run.started = True
    if run.refusal is not None:
        run.cleared.add(run.refusal)
    return run.refusal


async def _judge_stored(binding: AdkBinding, invocation: InvocationContext) -> None:
    """An agent's callbacks see the message when it is already in the session, where it cannot be changed.

    So the change is stored beside it, under an id that no caller can give an event, and made again on each turn.
    """
    events = invocation.session.events
    amendments = {event.id.removeprefix(_AMENDS): event for event in events if event.id.startswith(_AMENDS)}
    latest = None
    for event in events:
        if event.author == "user" and event.content:
            if event.id in amendments:
                event.content = amended(event.content, (amendments[event.id].custom_metadata or {})["guardrails"])
            latest = event if event.invocation_id == invocation.invocation_id else latest
    if binding.run(invocation).is_input_judged or latest is None or latest.content is None or latest.id in amendments:
        return
    if binding.sees_events and latest is not events[-1]:
        return  # a run is being resumed, and this message was judged when it began
    if amendment := await judge_message(binding, invocation, latest.content):
        is_current = invocation.user_content == latest.content
        latest.content = amended(latest.content, amendment)
        if is_current:
            invocation.user_content = latest.content
        record = Event(
            id=_AMENDS + latest.id,
            invocation_id=invocation.invocation_id,
            author=agent_name(invocation),
            branch=invocation.branch,
            custom_metadata={"guardrails": amendment},
        )
        await invocation.session_service.append_event(invocation.session, record)

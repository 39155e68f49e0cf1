"""`before_agent`: the user's message, and any tool results that the client sends in one."""

from typing import Any, TypedDict

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.genai import types
from pydantic_core import to_jsonable_python

from guardrails.engine.decide.judge import error_reason
from guardrails.events import Decision

from ..callers import session_of_message
from ..translation import as_text, enforces
from .contents import parts_of, spoken, text_of, with_text
from .runs import Post, agent_name, is_live
from .side_calls import judge_responses, with_responses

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
        return with_responses(answers, dict.fromkeys(ids, WITHHELD)) if ids else spoken(WITHHELD, "user")
    message = with_responses(message, amendment.get("results", {}))
    return with_text(message, amendment["text"]) if "text" in amendment else message


async def judge_message(post: Post, invocation: InvocationContext, message: types.Content) -> Amendment:
    """A refusal is left in the run, for whichever hook can next end it."""
    run, hooks = post.run(invocation), post.guard.index.hooks
    run.heard = True
    amendment: Amendment = {}
    try:
        if "after_tool" in hooks and (results := await judge_responses(post, invocation, message)):
            amendment["results"] = to_jsonable_python(results, fallback=repr)
        if "before_agent" in hooks and not all(part.function_response for part in parts_of(message)):
            caller = await post.caller(invocation)
            caller["session"] = session_of_message(caller["session"])
            decision: Decision = await post.guard.aio.before_agent(text_of(message), **caller)
            if decision.response is not None:
                run.refusal = as_text(decision.response)
            elif decision.changed:
                amendment["text"] = decision.text
    except Exception as error:
        run.refusal = post.refuse("before_agent", invocation, error_reason(error))
    return amendment if run.refusal is None else {"withheld": True}


async def refusal_of_run(post: Post, invocation: InvocationContext) -> str | None:
    """Why the run must not start, if it must not."""
    run = post.run(invocation)
    async with run.hearing:
        if not run.started and is_live(invocation) and (missed := _enforced_text_hooks(post)):
            reason = f"live mode is refused, since it would not pass the `{missed[0]}` rules"
            run.refusal = post.refuse("before_agent", invocation, reason)
        elif not run.started and not run.nested and not HOOKS.isdisjoint(post.guard.index.hooks):
            await _judge_stored(post, invocation)
        run.started = True
    if run.refusal is not None:
        run.cleared.add(run.refusal)
    return run.refusal


def _enforced_text_hooks(post: Post) -> list[str]:
    return [hook for hook in _TEXT_HOOKS if enforces(post.guard, hook)]


async def _judge_stored(post: Post, invocation: InvocationContext) -> None:
    """An agent's callbacks meet the message when it is already in the session, where it cannot be changed.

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
    if post.run(invocation).heard or latest is None or latest.content is None or latest.id in amendments:
        return
    if post.sees_events and latest is not events[-1]:
        return  # a run is being resumed, and this message was judged when it began
    if amendment := await judge_message(post, invocation, latest.content):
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

"""Events on their way to the client and the session, for what no other hook sees."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event

from guardrails.events import Decision

from ..translation import as_text, must_hold_output
from .contents import spoken, text_of, with_text
from .replies import judge_answer
from .runs import Post


def watch_queue(invocation: InvocationContext, name: str, look: Callable[[Event], Awaitable[None]]) -> None:
    """For an agent's callbacks, which have no hook for events. The queue lasts for one run."""
    queue = invocation._event_queue
    if queue is None or name in vars(queue):
        return
    put = queue.put

    async def watched(item: Any) -> None:
        if isinstance(item[0], Event):
            await look(item[0])
        await put(item)

    vars(queue).update({name: True, "put": watched})


async def judge_yielded(post: Post, invocation: InvocationContext, event: Event) -> None:
    """A generator or a node that serves as a tool sends what it yields to the client, ahead of `after_tool`."""
    yielding = post.run(invocation).yielding
    for path in _paths(event) if yielding else ():
        if admission := yielding.get(path.rpartition("/")[2].partition("@")[2]):
            if event.output is not None:
                decision: Decision = await admission.call.after_part(admission.args, event.output)
                event.output = decision.result
            if text := text_of(event.content):
                decision = await admission.call.after_part(admission.args, text)
                if decision.result != text:
                    replace_text(event, as_text(decision.result))
            return


def _paths(event: Event) -> list[str]:
    """The node that made an event, and those whose output it is."""
    return [event.node_info.path, *(event.node_info.output_for or ())]


async def judge_event(post: Post, invocation: InvocationContext, event: Event) -> None:
    """Judge an answer that no model hook saw: a custom or remote agent's, a callback's, or a workflow's output."""
    run, text = post.run(invocation), text_of(event.content)
    if run.nested or event.author == "user":
        return
    if text and event.partial:
        if must_hold_output(post.guard):
            event.content = None
    elif text and text not in run.cleared and event.is_final_response() and not event.get_function_calls():
        decision = await judge_answer(post, invocation, text, event.author)
        if decision is not None and decision.response is not None:
            event.content = spoken(text)  # its other parts go too
            replace_text(event, as_text(decision.response))
        elif decision is not None and decision.changed:
            replace_text(event, decision.text)
    is_output = event.output is not None and not text and any("/" not in path for path in _paths(event))
    if is_output and (text := as_text(event.output)) not in run.cleared:
        decision = await judge_answer(post, invocation, text, event.author)
        if decision is not None and decision.response is not None:
            event.output = decision.response
        elif decision is not None and decision.changed:
            event.output = decision.text if isinstance(event.output, str) else json.loads(decision.text)


def replace_text(event: Event, new: str) -> None:
    """ADK has by now copied the text to the agent's `output_key` and to its output as a node."""
    old, changes = text_of(event.content), event.actions.state_delta
    changes.update({key: new for key, value in changes.items() if isinstance(value, str) and value == old})
    if isinstance(event.output, str) and event.output == old:
        event.output = new
    event.content = with_text(event.content, new)


def withhold(event: Event, refusal: Any) -> None:
    """For an event that could not be judged."""
    if text_of(event.content):
        replace_text(event, as_text(refusal))
    if event.output is not None:
        event.output = refusal

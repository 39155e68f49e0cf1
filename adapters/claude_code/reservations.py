"""A call is counted when its permission prompt opens. The host reports no rejection, so later events must prove one.

Sub-agents share the session and run in parallel, so the end of one agent's batch says nothing of another's prompts.
"""

from collections.abc import Callable

from guardrails.host import Caller, GuardBinding, ToolCall

from .events import Json
from .session_notes import ASKED, TASK, UNJUDGED, SessionNotes


def remember(call: ToolCall, event: Json, notes: SessionNotes) -> None:
    notes.of_agent(None).put(ASKED, [event.get("agent_id"), call.name, call.call_id], key=str(call.call_id))


async def confirm(call: ToolCall, notes: SessionNotes) -> None:
    notes.of_agent(None).remove(ASKED, str(call.call_id))
    await call.confirm()


async def release_batch(event: Json, binding: GuardBinding, caller: Caller, notes: SessionNotes) -> None:
    await _release(lambda agent: agent == event.get("agent_id"), binding, caller, notes.of_agent(None))


async def release_foreground(binding: GuardBinding, caller: Caller, notes: SessionNotes) -> None:
    """At the user's prompt. A rejection that interrupts the turn is followed by no end of batch."""
    session = notes.of_agent(None)
    await _release(lambda agent: agent is None or not session.get(TASK, agent), binding, caller, session)


async def _release(
    is_over: Callable[[str | None], bool], binding: GuardBinding, caller: Caller, session: SessionNotes
) -> None:
    for agent, tool, call_id in session.all(ASKED):
        if is_over(agent):
            if not session.get(UNJUDGED, call_id):
                await ToolCall(binding, caller, tool, {}, call_id).abandon("it was not approved")
            session.remove(ASKED, call_id)

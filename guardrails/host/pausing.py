"""Judging a call in a framework that pauses a run to ask, and starts the call again when the run is resumed."""

from typing import Any

from guardrails.events import Decision, Effect
from guardrails.host.tool_call import ToolCall


async def admit_or_pause(
    call: ToolCall, can_pause: bool, is_resumed: bool = False, answer: Any = None
) -> Decision | None:
    """Gives the `ask` decision if the run must pause. Otherwise the call is decided.

    `answer` is what the run was resumed with. It counts only if the guard asked about this call, and so a yes to the
    framework's own question approves nothing. A binding that has an approver asks that, and never pauses.
    """
    if is_resumed and (question := await call.question_id()) is not None:
        decision = await call.resume(question, answer)
    elif can_pause and call.binding.approver is None:
        decision = await call.before()
    else:
        decision = await call.admit()
    if decision.effect is not Effect.ASK:
        return None
    if not can_pause:
        await call.decline(decision.id)
        return None
    return decision


async def reject(call: ToolCall, by: Any = None, note: str | None = None) -> bool:
    """Pass on a no that the framework enforces itself. If the question was the guard's, `call.response` is then set."""
    if (question := await call.question_id()) is not None:
        given = {"by": by, "note": note}
        await call.resume(question, {"approved": False} | {key: value for key, value in given.items() if value})
    return call.response is not None

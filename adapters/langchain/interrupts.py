"""Asking a person with `interrupt()`.

LangGraph resumes a task by running it again from the top, so at a pause the call is saved in the state store.
"""

from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage

from guardrails import Cause, Decision, Effect, GuardrailsError
from guardrails.host import NOBODY_TO_ASK, ToolCall, as_text, storable

from ._compat import Task
from .binding import LangChainBinding


class InterruptApproval:
    """`in_turn` says that the calls of this task are decided one after another, always in the same order."""

    def __init__(self, call: ToolCall, task: Task, in_turn: bool) -> None:
        self._call = call
        self._task = task
        self._in_turn = in_turn
        self._key = ["langchain/1", str(task.thread), call.name, call.call_id, call.args]
        self._approved: str | None = None
        self._answers = 0
        """How many of the task's resume values this call has used."""

    async def decide(self) -> None:
        """Raises `GraphInterrupt` to ask."""
        call, task = self._call, self._task
        try:
            note = await call.restore(self._key) if task.is_resumed else {}
        except Exception as error:
            call.refuse(error)
            return
        if call.is_decided:
            self._answers = note["answers"]
            task.skip_answers(self._answers)
            return
        if "approved" in note:
            self._answers, self._approved = note["answers"], note["approved"]
            task.skip_answers(self._answers)
        elif "question" in note:
            asked = note["question"]["id"]
            unread, pause = task.read_answers(note["question"])
            self._answers = len(unread)
            has_value = note["position"] in unread and task.is_answered(note["interrupt"])
            decision = await call.resume(asked, task.answers[note["position"]] if has_value else None, self._in_turn)
            if decision.id == asked and decision.cause is Cause.ANSWER:
                self._approved = asked
            elif decision.id == asked:
                await self._pause(note["question"], pause)
            else:
                await self._ask(decision)
        elif not self._in_turn or (call.binding.may_ask(call.name) and (await call.preview()).effect is Effect.ASK):
            await self._ask(await call.before())

    async def finish(self) -> None:
        """With `in_turn`, `decide` only collects answers. This counts the call, once no sibling is waiting."""
        if not self._call.is_decided:
            approved, self._approved = self._approved, None
            decision = await (self._call.resume(approved) if approved else self._call.before())
            self._approved = approved if decision.response is None else None
            await self._ask(decision)

    async def save(self, always: bool = False) -> None:
        """For a pause that comes before the call is over: on resuming, neither count it nor ask again."""
        if (always or self._call.is_spent) and self._task.can_pause:
            with suppress(GuardrailsError):  # with no note the call is judged anew, which is the safe side
                await self._call.save(self._key, answers=self._answers)

    async def postpone(self) -> None:
        """For a call that waits with its siblings: it spends nothing until the run is resumed."""
        await self._call.withdraw("it was postponed until another call is answered")
        if self._call.is_decided:
            await self.save(always=True)
        elif self._approved:
            with suppress(GuardrailsError):  # with no note the call is asked about again
                await self._call.save(self._key, approved=self._approved, answers=self._answers)

    async def _ask(self, decision: Decision) -> None:
        if decision.effect is not Effect.ASK:
            return
        if not self._task.can_pause or self._call.call_id is None:
            await self._call.decline(decision.id)
        elif not (self._in_turn or self._task.has_one_call):
            await self._call.decline(decision.id, f"{NOBODY_TO_ASK} among parallel calls; use `GuardedToolNode`")
        else:
            # In the form of `HumanInTheLoopMiddleware`'s per-call request, so that one approval screen serves both.
            question = {"type": "tool_approval", "tool_call_id": decision.call_id, "name": decision.tool}
            question |= {"args": storable(decision.args), "description": decision.reason}
            question |= {"rules": list(decision.asking), "id": decision.id}
            unread, pause = self._task.read_answers(question)  # answers that are already there were for something else
            self._answers += len(unread)
            await self._pause(question, pause)

    async def _pause(self, question: dict[str, Any], pause: Exception) -> None:
        try:
            position, interrupt = len(self._task.answers), pause.args[0][0].id
            await self._call.save(self._key, question=question, position=position, interrupt=interrupt)
        except GuardrailsError as error:
            await self._call.decline(question["id"], str(error))
        else:
            raise pause


async def without_abandoned(binding: LangChainBinding, history: list[Any], task: Task) -> list[Any]:
    """A new message in place of a resume value ends the paused task, so nothing could run its call any more.

    Its question is closed, and the model is shown a refusal where the result would be.
    """
    answered = {each.tool_call_id for each in history if type(each) is ToolMessage}
    complete = history
    for position in reversed(range(len(history))):
        for request in vars(history[position]).get("tool_calls") or ():
            if request["id"] not in answered:
                call = ToolCall(binding, await binding.caller_of(task), request["name"], request["args"], request["id"])
                if await call.abandon(
                    "the conversation went on without the approval; call the tool again to ask again"
                ):
                    refusal = ToolMessage(as_text(call.response), tool_call_id=request["id"], status="error")
                    complete = [*complete[: position + 1], refusal, *complete[position + 1 :]]
    return complete

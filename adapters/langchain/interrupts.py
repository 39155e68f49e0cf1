"""Asking a person with `interrupt()`.

LangGraph resumes a task by running it again from the top, so at a pause the call is saved in the state store.
"""

from contextlib import suppress
from typing import Any

from guardrails import Decision, Effect, GuardrailsError
from guardrails.host import NOBODY_TO_ASK, ToolCall, storable

from ._compat import Task


class InterruptApproval:
    """`in_turn` says that the calls of this task are decided one after another, always in the same order."""

    def __init__(self, call: ToolCall, task: Task, in_turn: bool) -> None:
        self._call = call
        self._task = task
        self._in_turn = in_turn
        self._key = ["langchain/1", str(task.thread), call.name, call.call_id, call.args]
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
        if "question" in note:
            unread, pause = task.read_answers(note["question"])
            self._answers = len(unread)
            if note["position"] not in unread or not task.is_answered(note["interrupt"]):
                await self._pause(note["question"], pause)
                return
            decision = await call.resume(note["question"]["id"], task.answers[note["position"]])
        else:
            decision = await call.before()
        if decision.effect is Effect.ASK:
            await self._ask(decision)

    async def save(self, always: bool = False) -> None:
        """For a pause that comes before the call is over: on resuming, neither count it nor ask again."""
        if (always or self._call.is_spent) and self._task.can_pause:
            with suppress(GuardrailsError):  # with no note the call is judged anew, which is the safe side
                await self._call.save(self._key, answers=self._answers)

    async def _ask(self, decision: Decision) -> None:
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

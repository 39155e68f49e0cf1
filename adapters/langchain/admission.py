"""Deciding whether a call may run, across the pauses of a graph.

LangGraph resumes a task by running it again from the top. So at a pause, a note in the state store says how far the
call had come: it waits for an answer, or it has been decided.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.snapshots import snapshot
from guardrails.engine.decide.judge import error_reason
from guardrails.engine.flow import NOBODY_TO_ASK, ToolCall, rewrite_notice
from guardrails.errors import GuardrailsError
from guardrails.events import Decision, Effect

from .pace import Pace
from .task import Task

_NOTE_FORMAT = "langchain/1"
_SHARED_TASK = f"{NOBODY_TO_ASK} among parallel calls; use `GuardedToolNode`"
_UNCLEAR = "the answer was neither a yes nor a no"


class Admission(NamedTuple):
    """The final decision on a call."""

    args: Any
    response: Any
    is_refusal: bool
    notice: str | None
    answers: int = 0
    """How many of the task's answers it took."""

    @classmethod
    def of(cls, decision: Decision, answers: int = 0) -> "Admission":
        is_refusal = decision.effect is Effect.DENY
        return cls(decision.args, decision.response, is_refusal, rewrite_notice(decision), answers)


class Gate:
    """`in_turn` says that the calls of this task come to their gates one after another, always in the same order."""

    def __init__(self, call: ToolCall[Any], task: Task, pace: Pace, in_turn: bool) -> None:
        self._call = call
        self._task = task
        self._pace = pace
        self._in_turn = in_turn
        self._key = [_NOTE_FORMAT, str(task.thread), call.name, call.call_id, call.args]

    async def admit(self) -> Admission:
        """Raises `GraphInterrupt` to ask."""
        try:
            note = await self._pace.stored(self._pace.guard.notes.take, self._key) if self._task.is_resumed else None
        except Exception as error:
            return self.refuse(error_reason(error))
        if note and "question" in note:
            return await self._hear(note["question"], note["position"], note["interrupt"])
        if note and note["session"] == self._call.session and (admission := self._restore(note["admission"])):
            return admission
        return await self._settle(await self._pace.of(self._call.before()), 0)

    def refuse(self, reason: str) -> Admission:
        call = self._call
        details = {"session": call.session, "context": call.context, "call_id": call.call_id}
        return Admission.of(self._pace.guard.refuse("before_tool", reason, tool=call.name, args=call.args, **details))

    async def keep(self, admission: Admission, always: bool = False) -> None:
        """For a pause that comes before the call is over: on resuming, neither count it nor ask again."""
        guard = self._pace.guard
        matters = always or admission.answers or guard.index.plan("before_tool", self._call.name).trackers
        if matters and self._task.can_pause:
            # Arguments that no rule changed are converted again, since a stored object is not the object.
            kept = admission if admission.notice else admission._replace(args=None)
            note = {"session": self._call.session, "admission": list(kept)}
            with suppress(GuardrailsError):  # with no note the call is judged anew, which errs on the safe side
                await self._pace.stored(guard.notes.put, self._key, note)

    def _restore(self, kept: list[Any]) -> Admission | None:
        admission = Admission(*kept)
        if admission.response is None:
            args = self._call.args if admission.args is None else admission.args
            try:
                admission = admission._replace(args=self._call.schema.convert(args) if self._call.schema else args)
            except ValueError:
                return None  # the tool has changed during the pause
        self._task.skip_answers(admission.answers)
        return admission

    async def _hear(self, question: dict[str, Any], position: int, interrupt_id: str) -> Admission:
        unread, pause = self._task.read_answers(question)
        if position not in unread or not self._task.is_answered(interrupt_id):
            return await self._wait(question, pause, len(unread))
        approved, by = _understood(self._task.answers[position])
        details = {"why_not": _UNCLEAR} if approved is None else {}
        decision = await self._pace.of(self._call.answer(question["id"], approved is True, by, **details))
        return await self._settle(decision, len(unread))

    async def _settle(self, decision: Decision, answers: int) -> Admission:
        if decision.effect is not Effect.ASK:
            return Admission.of(decision, answers)
        if not self._task.can_pause or self._call.call_id is None:
            return await self._decline(decision.id, NOBODY_TO_ASK, answers)
        if not (self._in_turn or self._task.has_one_call):
            return await self._decline(decision.id, _SHARED_TASK, answers)
        question = _question(decision)
        # An answer that is already there was given to something else.
        unread, pause = self._task.read_answers(question)
        return await self._wait(question, pause, answers + len(unread))

    async def _wait(self, question: dict[str, Any], pause: Exception, answers: int) -> Admission:
        note = {"question": question, "position": len(self._task.answers), "interrupt": pause.args[0][0].id}
        try:
            await self._pace.stored(self._pace.guard.notes.put, self._key, note)
        except GuardrailsError as error:
            return await self._decline(question["id"], str(error), answers)
        raise pause

    async def _decline(self, question: str, why_not: str, answers: int) -> Admission:
        return Admission.of(await self._pace.of(self._call.answer(question, False, why_not=why_not)), answers)


def _question(decision: Decision) -> dict[str, Any]:
    """In the form of `HumanInTheLoopMiddleware`'s per-call request, so that one approval screen serves both."""
    return {
        "type": "tool_approval",
        "tool_call_id": decision.call_id,
        "name": decision.tool,
        "args": snapshot(decision.args, Frame()),
        "description": decision.reason,
        "rules": list(decision.asking),
        "id": decision.id,
    }


def _understood(answer: Any) -> tuple[bool | None, str | None]:
    """Yes, no or `None` for unclear, and who said so."""
    if not isinstance(answer, Mapping):
        return (answer if type(answer) is bool else None), None
    by = answer.get("by") if isinstance(answer.get("by"), str) else None
    said = answer.keys() - {"by", "message"}
    if said == {"decisions"} and isinstance(answer["decisions"], list) and len(answer["decisions"]) == 1:
        approved, inner_by = _understood(answer["decisions"][0])
        return approved, by or inner_by
    if said == {"type"} and answer["type"] in ("approve", "reject"):
        return answer["type"] == "approve", by
    if said == {"approved"} and type(answer["approved"]) is bool:
        return answer["approved"], by
    return None, by

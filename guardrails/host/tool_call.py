"""One tool call on its way through a guard: before, ask, pause and resume, run, and after or error."""

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.notes import Notes
from guardrails.engine.approvals.questions import question_id_key
from guardrails.engine.decide.judge import new_decision
from guardrails.engine.decide.rewrites import changed_keys
from guardrails.engine.hooks import Reply, call_event
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema
from guardrails.events import RESULT_PART, Answer, Decision, Effect
from guardrails.host.binding import GuardBinding
from guardrails.host.caller import Caller
from guardrails.host.concurrency import call_async, maybe_await

NOBODY_TO_ASK = "there is nobody to ask for approval"
NOT_APPROVED = "it was not approved"
NOTICE_KEY = "guard_notice"
MAX_QUESTIONS_PER_CALL = 5


class ToolCall:
    """A host that wraps its tools calls `run`. One with separate hooks calls `before`, and then `after` or `failed`.

    `args` are as the model sent them. `schema` converts them to what the tool would receive.
    """

    response: Any = None
    """What the model gets in place of a result. Run the tool only while this is `None`."""
    is_refusal = False
    """Whether `response` is a denial or an open question, and not a substitute that a rewrite gave."""
    changed_args: tuple[str, ...] = ()
    notice: str | None = None
    """What to tell the model, if rules rewrote the arguments."""
    is_decided = False
    """Whether the decision before the tool is final."""
    _was_answered = False

    def __init__(
        self,
        binding: GuardBinding,
        caller: Caller,
        name: str,
        args: Any,
        call_id: str | None = None,
        schema: ToolSchema | None = None,
    ) -> None:
        self.binding = binding
        self.caller = caller
        self.name = name
        self.args = args
        self.call_id = call_id
        self.schema = schema
        self.judged_args = args
        """What the tool must be run with: converted, and rewritten by rules."""

    async def run(self, execute: Callable[[Any], Any]) -> Any:
        """Judge the call, `execute(judged_args)` if it may go ahead, and return what the model should get."""
        await self.admit()
        return self.response if self.response is not None else await self._execute(execute)

    async def _execute(self, execute: Callable[[Any], Any]) -> Any:
        try:
            result = execute(self.judged_args)
            if self.binding.is_async:
                result = await maybe_await(result)
            elif inspect.iscoroutine(result):  # a sync function can return one, and its outcome must still be judged
                return self.in_mode(is_async=True)._execute(lambda _: result)
        except Exception as error:
            if (await self.failed(error)).response is None:
                raise
            return self.response
        return (await self.after(result)).result

    def in_mode(self, is_async: bool) -> "ToolCall":
        """The same call, for a host that runs a sync tool on a thread in an async run."""
        if is_async == self.binding.is_async:
            return self
        other = copy(self)
        other.binding = self.binding.in_mode(is_async)
        return other

    async def before(self) -> Decision:
        """Judge the call. After an `ask`, put the question to a person and then call `answer` or `decline`."""
        details = {"call_id": self.call_id, "schema": self.schema}
        return self._adopt(await self.binding.decide("before_tool", self.caller, self.name, self.args, **details))

    async def admit(self) -> Decision:
        """`before`, with any question put to the binding's approver. The result is never an `ask`."""
        decision, asked = await self.before(), 0
        while decision.effect is Effect.ASK:
            asked += 1
            approved, by, why_not = await self._ask(decision) if asked <= MAX_QUESTIONS_PER_CALL else _UNANSWERED
            decision = await self.answer(decision.id, approved, by, why_not)
        return decision

    async def _ask(self, decision: Decision) -> tuple[bool, str | None, str]:
        if (approver := self.binding.approver) is None:
            return _UNANSWERED
        try:
            reply: Any = await call_async(approver, decision) if self.binding.is_async else approver(decision)
            if inspect.iscoroutine(reply):
                reply.close()
                return False, None, "the approver is async, and the tool is not"
            approved, by = reply if isinstance(reply, tuple) else (reply, None)
        except Exception as error:
            return False, None, f"the approver raised {type(error).__name__}"
        return approved is True, by, NOT_APPROVED

    async def answer(
        self, question: str, approved: bool, by: str | None = None, why_not: str = NOT_APPROVED, has_run: bool = False
    ) -> Decision:
        """The final decision, given the id of the `ask`. An answer to a question about any other call is a denial.

        `has_run` is for a host that reports an approval only after running the tool.
        """
        binding, event = self.binding, call_event(self.name, self.args, self.caller.session, self.caller.context)
        reply = Reply(Answer(question, approved is True, by), event, self.call_id, self.schema, why_not, has_run)
        return self._adopt(await binding._use_store(binding.guard._take_reply, reply))

    async def resume(self, question: str, value: Any) -> Decision:
        """`answer`, from the value that a paused run was resumed with, such as `True` or `{"approved": True}`."""
        approved, by = _parse_answer(value)
        why_not = "the answer was neither a yes nor a no" if approved is None else NOT_APPROVED
        return await self.answer(question, approved is True, by, why_not)

    async def decline(self, question: str, why_not: str = NOBODY_TO_ASK) -> Decision:
        """Close a question that the host cannot put to anyone."""
        return await self.answer(question, False, why_not=why_not)

    async def question_id(self) -> str | None:
        """The id of the latest question about this call, open or not, for a host that remembers only the call."""
        key = question_id_key(self.caller.session, self.name, self.call_id)
        found: str | None = await self.binding._use_store(self._notes.get, key)
        return found

    async def preview(self) -> Decision:
        """What `before` would decide now. Nothing is counted, stored or logged."""
        explain, who = self.binding.guard.explain, {"session": self.caller.session, "context": self.caller.context}
        trial = await self.binding._use_store(lambda: explain(self.name, self.args, schema=self.schema, **who))
        decision: Decision = trial.decision
        return decision

    def refuse(self, reason: str | Exception, hook: str = "before_tool") -> Decision:
        """A logged denial, for what the host cannot give to the rules."""
        self.is_decided = True
        return self.substitute(self.binding.refuse(hook, reason, self.caller, self.name, self.args, self.call_id))

    @property
    def is_spent(self) -> bool:
        """Whether judging the call again would count it twice, or ask about it twice."""
        return self._was_answered or bool(self.binding.guard._index.plan("before_tool", self.name).trackers)

    async def save(self, key: Any, **more: Any) -> None:
        """Before a pause: keep the decision so far, and `more`, in the state store. Raises `StateError`.

        A host that resumes a call by starting it again, perhaps in another process, passes the same `key` to `restore`.
        """
        if self.is_decided:
            # Arguments that no rule changed are converted again, since a stored copy is not the application's object.
            args = self.judged_args if self.notice else None
            more |= {"args": args, "notice": self.notice, "response": self.response, "is_refusal": self.is_refusal}
        await self.binding._use_store(self._notes.put, key, more | {"session": self.caller.session})

    async def restore(self, key: Any) -> dict[str, Any]:
        """Take what `save` kept, once, and return `more`. Judge the call anew unless `is_decided` is then set."""
        note: dict[str, Any] = await self.binding._use_store(self._notes.take, key) or {}
        if "admission" in note:  # as release 0.1.0 stored it
            note |= zip(("args", "response", "is_refusal", "notice", "answers"), note["admission"], strict=True)
        if "notice" not in note or note.get("session", self.caller.session) != self.caller.session:
            return note
        args = self.args if note["args"] is None else note["args"]
        try:
            self.judged_args = self.schema.convert(args) if self.schema and note.get("response") is None else args
        except ArgumentError:
            return note  # the tool has changed during the pause
        self.notice, self.response, self.is_refusal = (
            note["notice"],
            note.get("response"),
            note.get("is_refusal", False),
        )
        self.is_decided = self._was_answered = True
        return note

    async def discard(self, key: Any) -> None:
        """Drop what `save` kept, for a call that ended with no pause."""
        await self.binding._use_store(self._notes.take, key)

    async def after(self, result: Any) -> Decision:
        """Judge what the tool returned. Give the model the decision's `result`."""
        return await self._afterwards("after_tool", result)

    async def failed(self, error: BaseException) -> Decision:
        """Judge the tool's error. If the decision has no `response`, let the error go on as usual."""
        return await self._afterwards("on_tool_error", error)

    async def after_part(self, part: Any) -> Decision:
        """Judge something that the tool gave beside its result, such as an artifact. No tracker counts it."""
        binding, guard = self.binding, self.binding.guard
        event = call_event(self.name, self.judged_args, self.caller.session, self.caller.context) | {"result": part}
        if not binding.has_rules("after_tool", self.name):
            return new_decision("after_tool", event)
        decide = (guard.aio if binding.is_async else guard)._decide
        decision: Decision = await binding.wait(
            decide(RESULT_PART, self.name, event, self.call_id, self.schema and self.schema.converted)
        )
        return decision

    def with_notice(self, result: Any) -> Any:
        """`result`, with the notice of a rewrite beside it if there is one."""
        if self.notice is None:
            return result
        return {**(result if isinstance(result, Mapping) else {"result": result}), NOTICE_KEY: self.notice}

    async def _afterwards(self, hook: str, value: Any) -> Decision:
        details = {"call_id": self.call_id, "schema": self.schema and self.schema.converted}
        decision = await self.binding.decide(hook, self.caller, self.name, self.judged_args, value, **details)
        return decision if decision.response is None else self.substitute(decision)

    def _adopt(self, decision: Decision) -> Decision:
        self.judged_args, self.is_decided = decision.args, decision.effect is not Effect.ASK
        self._was_answered = decision.answer is not None
        if decision.before_rewrites is not None and decision.response is None:
            self.changed_args = changed_keys(decision.before_rewrites["args"], decision.args, Frame())
            self.notice = _rewrite_notice(decision, self.changed_args)
        return self.substitute(decision)

    def substitute(self, decision: Decision) -> Decision:
        """Make the `response` of `decision` the call's. Every step but `after_part` does so itself."""
        self.response = decision.response
        self.is_refusal = decision.response is not None and decision.effect is not Effect.REWRITE
        return decision

    @property
    def _notes(self) -> Notes:
        return Notes(self.binding.guard._active.manager)


_UNANSWERED = False, None, NOBODY_TO_ASK


def _parse_answer(answer: Any) -> tuple[bool | None, str | None]:
    """The value with which a paused run was resumed: yes, no or `None` for unclear, and who said so."""
    if not isinstance(answer, Mapping):
        return (answer if type(answer) is bool else None), None
    by = answer.get("by") if isinstance(answer.get("by"), str) else None
    said = answer.keys() - {"by", "message"}
    if said == {"decisions"} and isinstance(answer["decisions"], list) and len(answer["decisions"]) == 1:
        approved, inner_by = _parse_answer(answer["decisions"][0])
        return approved, by or inner_by
    if said == {"type"} and answer["type"] in ("approve", "reject"):
        return answer["type"] == "approve", by
    if said == {"approved"} and type(answer["approved"]) is bool:
        return answer["approved"], by
    return None, by


def _rewrite_notice(decision: Decision, names: tuple[str, ...]) -> str:
    """Only numbers and bools are quoted, since a rule may have put a secret into a text."""
    changes = []
    for name in names:
        value = decision.args.get(name)
        state = f"is now {value}" if type(value) in (int, float, bool) else "was changed"
        changes.append(f"`{name}` {state if name in decision.args else 'was removed'}")
    return f"A policy changed the arguments before the tool ran: {', '.join(changes)} ({decision.reason})."

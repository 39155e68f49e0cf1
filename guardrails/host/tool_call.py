"""One tool call on its way through a guard: before, ask, pause and resume, run, and after or error."""

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.approvers import AnswerWaiter
from guardrails.engine.approvals.notes import get_note, put_note
from guardrails.engine.approvals.question_store import PENDING, question_id_key
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.background import submit
from guardrails.engine.core import CANCELLED
from guardrails.engine.decide.judge import new_decision
from guardrails.engine.decide.rewrites import changed_keys
from guardrails.engine.dry_run import DryRun
from guardrails.engine.hooks import NOT_APPROVED, Reply, call_event
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema
from guardrails.events import HOOKS, RESULT_PART, Cause, Decision, Effect
from guardrails.host.binding import GuardBinding
from guardrails.host.caller import Caller
from guardrails.host.concurrency import call_async, maybe_await
from guardrails.state import Question, StateError

NOBODY_TO_ASK = "there is nobody to ask for approval"
NOTICE_KEY = "guard_notice"
TOOL_WITHDRAWN = "a policy removed this tool from the available tools"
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
    has_new_args = False
    """Whether rules or placeholders changed the arguments, so that the host's own copy of them will not do."""
    notice: str | None = None
    """What to tell the model, if rules rewrote the arguments or an approver left a note."""
    is_decided = False
    """Whether the decision before the tool is final."""
    fits_schema = True
    """False only in shadow mode, where arguments that do not fit are logged and left to the host's own checks."""
    _was_answered = False
    _allowed: Decision | None = None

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
        """Judge the call. After an `ask`, pause or ask a person, and then call `resume`, `answer` or `decline`."""
        binding, (session, context, error) = self.binding, self.caller
        if error is not None:
            return self.refuse(error)
        event = call_event(self.name, self.args, session, context)
        if binding.is_async:
            decide = binding.guard.aio._decide
            return self._adopt(await decide("before_tool", self.name, event, self.call_id, self.schema, for_host=True))
        runner = binding.guard._active.runner
        decision = runner.decide("before_tool", self.name, event, self.call_id, self.schema, finish=False)
        return self._adopt(decision if decision.time is None else runner.finish(decision, has_paused_run=True))

    async def admit(self) -> Decision:
        """`before`, with any question put to the binding's approver. The result is never an `ask`."""
        decision, asked = await self.before(), 0
        while decision.effect is Effect.ASK:
            asked += decision.answer is not None  # an approval has led to a new question
            try:
                reply = await self._ask(decision) if asked < MAX_QUESTIONS_PER_CALL else {"why_not": NOBODY_TO_ASK}
            except BaseException:  # cancelled or interrupted, so nothing will run the call if it is approved
                submit(self._approvals.decide, Reply(decision.id, False, why_not=CANCELLED, is_from_host=True))
                raise
            decision = await self._reply(decision.id, must_finish=True, **reply)
        return decision

    async def _ask(self, decision: Decision) -> dict[str, Any]:
        if (approver := self.binding.approver) is None:
            return {"why_not": NOBODY_TO_ASK}
        try:
            is_waiter = isinstance(approver, AnswerWaiter)
            if self.binding.is_async:
                reply = await call_async(approver.aio if isinstance(approver, AnswerWaiter) else approver, decision)
            elif inspect.iscoroutine(reply := approver(decision)):
                reply.close()
                return {"why_not": "the approver is async, and the tool is not"}
        except Exception as error:
            return {"why_not": f"the approver raised {type(error).__name__}"}
        if reply is None:
            return {"why_not": "nobody answered in time"} if is_waiter else {}
        given = dict(zip(("approved", "by", "note"), reply if isinstance(reply, tuple) else [reply], strict=False))
        return given | {"approved": given.get("approved") is True}

    async def resume(self, question: str, value: Any = None, hold: bool = False) -> Decision:
        """Go on after a pause, by the stored answers and the `value` with which the run was resumed.

        That is `True`, `False`, a map such as `{"approved": True, "by": "ann", "note": "…"}`, or `None` or `"stored"`
        for no answer. It may come from any client, so it cannot satisfy `approvers`. After an `ask`, pause again.

        With `hold`, an approved call is not released yet: it gives an `ask` whose cause is `answer`.
        """
        answer = _parse_answer(value)
        if answer["approved"] is None and not (value is None or (isinstance(value, str) and value == "stored")):
            answer |= {"is_unclear": True, "why_not": "the answer was neither a yes nor a no"}
        return await self._reply(question, is_trusted=False, holds=hold, **answer)

    async def answer(self, question: str, approved: bool, by: Any = None, why_not: str = NOT_APPROVED) -> Decision:
        """`resume` with an answer from the host's own prompt, for a host that cannot pause again."""
        return await self._reply(
            question, approved=approved is True, by=by, why_not=why_not, is_trusted=False, must_finish=True
        )

    async def decline(self, question: str, why_not: str = NOBODY_TO_ASK) -> Decision:
        """Close a question that the host cannot put to anyone, or whose run has been abandoned."""
        return await self._reply(question, approved=False, why_not=why_not)

    async def reserve(self, question: str) -> Decision:
        """For a host that reports an approval only after the tool has run: judge the call as approved, and count it.

        If there is no `response`, ask in the host's prompt. Then `confirm`, or `abandon`.
        """
        reply = self._as_reply(question)
        return self._adopt(await self.binding._off_loop(self._approvals.reserve, reply))

    async def confirm(self, by: str | None = None) -> None:
        """The tool has run, so log the approval of its reserved question, if it has one."""
        question = await self.question()
        if question is not None and question.reservation is not None:
            reply = self._as_reply(question.id, approved=True, by=by, is_trusted=False)
            await self.binding._off_loop(self._approvals.decide, reply)

    async def abandon(self, why: str) -> bool:
        """For a paused call that can no longer be resumed: close its question. False if it never had one."""
        try:
            if (question := await self.question()) is None:
                return False
        except StateError:
            return False  # the host will come across the call again
        if question.status in PENDING:
            reply = Reply(question.id, False, why_not=why, is_from_host=True)
            self.substitute(await self.binding._off_loop(self._approvals.decide, reply))
        else:
            self.response = HOOKS["before_tool"].refusal(f"{question.reason} (the call did not run)")
        return True

    async def withdraw(self, why: str) -> None:
        """For an allowed call whose tool has certainly not started: give back what it spent, and log that.

        An approval that it used stands again, so that the call can be resumed later. If it spent nothing, nothing is
        done, and it stays decided.
        """
        if (allowed := self._allowed) is not None and (allowed._receipt or allowed._question):
            self._allowed, self.is_decided = None, False
            await self.binding._off_loop(self.binding.guard._active.runner.withdraw, allowed, why)

    def withdraw_soon(self) -> None:
        """`withdraw` in the background, for a task that is being cancelled and cannot wait."""
        allowed, self._allowed, self.is_decided = self._allowed, None, False
        if allowed is not None:
            submit(self.binding.guard._active.runner.withdraw, allowed, CANCELLED)

    async def _reply(self, question: str, **answer: Any) -> Decision:
        guard, reply = self.binding.guard, self._as_reply(question, **answer)
        decision = await guard.aio._take_reply(reply) if self.binding.is_async else guard._take_reply(reply)
        if decision.response is None:  # the call is the requester's, whoever resumed it
            self.caller = Caller(decision.session, decision.context)
        return self._adopt(decision)

    def _as_reply(self, question: str, **answer: Any) -> Reply:
        event = call_event(self.name, self.args, self.caller.session, self.caller.context)
        return Reply(question, event=event, call_id=self.call_id, schema=self.schema, is_from_host=True, **answer)

    async def question_id(self) -> str | None:
        """The id of the latest question about this call, open or not, for a host that remembers only the call."""
        found: str | None = await self._with_notes(
            get_note, question_id_key(self.caller.session, self.name, self.call_id)
        )
        return found

    async def question(self) -> Question | None:
        """That question, while the store has it."""
        found: Question | None = await self.binding._off_loop(self._approvals.find, await self.question_id())
        return found

    async def preview(self) -> Decision:
        """What `before` would decide now. Nothing is counted, stored or logged."""
        dry_run, (session, context, _) = DryRun(self.binding.guard._active.runner), self.caller
        decision: Decision = await self.binding._off_loop(
            lambda: dry_run.before_tool(self.name, self.args, session=session, context=context, schema=self.schema)
        )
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
            args = self.judged_args if self.notice or self.has_new_args else None
            more |= {"args": args, "notice": self.notice, "response": self.response, "is_refusal": self.is_refusal}
        await self._with_notes(put_note, key, more | {"session": self.caller.session}, seal=True)

    async def restore(self, key: Any) -> dict[str, Any]:
        """Take what `save` kept, once, and return `more`. Judge the call anew unless `is_decided` is then set."""
        note: dict[str, Any] = await self._with_notes(get_note, key, take=True) or {}
        if "admission" in note:  # as release 0.1.0 stored it
            note |= zip(("args", "response", "is_refusal", "notice", "answers"), note["admission"], strict=True)
        if "notice" not in note or note.get("session", self.caller.session) != self.caller.session:
            return note
        args = self.args if note["args"] is None else note["args"]
        try:
            self.judged_args = self.schema.convert(args) if self.schema and note.get("response") is None else args
        except ArgumentError:
            return note  # the tool has changed during the pause
        self.notice, self.response = note["notice"], note.get("response")
        self.is_refusal = note.get("is_refusal", False)
        self.is_decided = self._was_answered = True
        self.has_new_args = note["args"] is not None
        return note

    async def discard(self, key: Any) -> None:
        """Drop what `save` kept, for a call that ended with no pause."""
        await self._with_notes(get_note, key, take=True)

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
        self.has_new_args = bool(decision.changed) and decision.response is None
        if decision.before_rewrites is not None and decision.response is None:
            self.changed_args = changed_keys(decision.before_rewrites["args"], decision.args, Frame())
            self.notice = _rewrite_notice(decision, self.changed_args)
        if decision.response is None and decision.answer and decision.answer.note:
            self.notice = (
                f"{self.notice or ''} The reviewer approved the call, and wrote: {decision.answer.note}".strip()
            )
        self._allowed = decision if decision.response is None else None
        self.fits_schema = decision.shadow is None or decision.shadow.cause is not Cause.INVALID_ARGUMENTS
        return self.substitute(decision)

    def substitute(self, decision: Decision) -> Decision:
        """Make the `response` of `decision` the call's. Every step but `after_part` does so itself."""
        self.response = decision.response
        self.is_refusal = decision.response is not None and decision.effect is not Effect.REWRITE
        return decision

    @property
    def _approvals(self) -> Approvals:
        return Approvals(self.binding.guard._active.runner)

    async def _with_notes(self, step: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        transact = self.binding.guard._active.manager.transact
        return await self.binding._off_loop(transact, lambda transaction: step(transaction, *arguments, **options))


def _parse_answer(value: Any) -> dict[str, Any]:
    """`approved` is `None` if the value says neither yes nor no."""
    if not isinstance(value, Mapping):
        return {"approved": value if type(value) is bool else None}
    details = {"by": value.get("by"), "note": value.get("note") or value.get("message")}
    details = {name: text for name, text in details.items() if isinstance(text, str) and text.strip()}
    said = value.keys() - {"by", "note", "message"}
    if said == {"decisions"} and isinstance(value["decisions"], list) and len(value["decisions"]) == 1:
        return _parse_answer(value["decisions"][0]) | details
    if said == {"type"} and value["type"] in ("approve", "reject"):
        return {"approved": value["type"] == "approve"} | details
    return {
        "approved": value["approved"] if said == {"approved"} and type(value["approved"]) is bool else None
    } | details


def _rewrite_notice(decision: Decision, names: tuple[str, ...]) -> str:
    """Only numbers and bools are quoted, since a rule may have put a secret into a text."""
    changes = []
    for name in names:
        value = decision.args.get(name)
        state = f"is now {value}" if type(value) in (int, float, bool) else "was changed"
        changes.append(f"`{name}` {state if name in decision.args else 'was removed'}")
    return f"A policy changed the arguments before the tool ran: {', '.join(changes)} ({decision.reason})."

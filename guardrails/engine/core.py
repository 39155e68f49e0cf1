"""The part of a guard that decides. The host kit builds on it, and `Guard` adds what applications call."""

from collections.abc import AsyncIterable, AsyncIterator, Coroutine, Iterator
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, get_args

from guardrails.audit.errors import LogBusyError
from guardrails.cel.runtime.interop import SCALARS
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.background import in_thread
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.engine.decide.verdict import ASK
from guardrails.engine.hooks import Context, Hooks, Reply
from guardrails.engine.streaming import AnswerStream, Chunks, judged_chunks, judged_chunks_async
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import AnswerError, GuardrailsError
from guardrails.events import Decision, Event
from guardrails.state import Question
from guardrails.state.question import Status

if TYPE_CHECKING:
    from guardrails.engine.explain import Explainer

MAX_INLINE_SECONDS = 0.002
MAX_INLINE_SIZE = 16_000
"""In characters. The slowest detectors need a few milliseconds for that much."""
CANCELLED = "it was cancelled"
_SIZE_OF_ITEM = 40


class GuardCore(Hooks[Decision]):
    """Its underscored members are for this library's own packages. Adapters reach them through `guardrails.host`."""

    def __init__(self, active: ActivePolicies) -> None:
        self._active = active
        self.aio = AsyncGuard(active)
        """The same hooks, for async code."""

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Decision:
        return self._active.runner.decide(hook, tool, event, call_id, schema)

    def _take_reply(self, reply: Reply) -> Decision:
        return Approvals(self._active.runner).decide(reply)

    def stream(self, chunks: Chunks, *, session: Any = None, context: Context = None) -> Iterator[str]:
        """`after_agent` for an answer that is being generated. The pieces join to the judged text, or its refusal.

        If the rules only mask, text is given as soon as it is certain. Otherwise it comes in one piece at the end.
        """
        stream = AnswerStream(self._active, session, context, ["after_agent"])
        return judged_chunks(chunks, stream, partial(self.after_agent, session=session, context=context))

    @property
    def _index(self) -> RuleIndex:
        return self._active.runner.index

    @property
    def explain(self) -> "Explainer":
        """Called like `before_tool`, it shows each rule's values and how the effect is reached, and changes nothing."""
        from guardrails.engine.explain import Explainer

        return Explainer(self._active, self._active.manager)


class AsyncGuard(Hooks[Coroutine[Any, Any, Decision]]):
    """Never holds the event loop: only a small event, under rules known to be quick, is decided inline."""

    def __init__(self, active: ActivePolicies) -> None:
        self._active = active
        self._blocks = active.manager.store.blocks

    async def _decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None, for_host: bool = False
    ) -> Decision:
        runner = self._active.runner
        plan = runner.index.plans[hook].get(tool) if tool is None or type(tool) is str else None
        if plan is None or not plan.is_quick or not _is_small(event):
            return await in_thread(self._timed, runner, hook, tool, event, call_id, schema, for_host, undo=self._undo)
        started = perf_counter()
        decision = runner.decide(hook, tool, event, call_id, schema, finish=False)
        try:
            if decision.time is None:
                return decision
            if decision.effect is not ASK:
                return runner.record(decision, wait=False)
        except LogBusyError:
            pass
        finally:
            plan.is_quick = perf_counter() - started < MAX_INLINE_SECONDS
        return await in_thread(runner.finish, decision, for_host, undo=self._undo)

    def _timed(
        self,
        runner: DecisionRunner,
        hook: str,
        tool: Any,
        event: Event,
        call_id: str | None,
        schema: ToolSchema | None,
        for_host: bool,
    ) -> Decision:
        started = perf_counter()
        decision = runner.decide(hook, tool, event, call_id, schema, finish=False)
        seconds = perf_counter() - started
        plan = runner.index.plans[hook].get(tool) if tool is None or type(tool) is str else None
        if plan is not None and seconds < MAX_INLINE_SECONDS and _is_small(event):
            waits = (plan.trackers or plan.placeholders) and self._blocks
            plan.is_quick = not waits and not self._active.calls_application(hook, tool)
        return decision if decision.time is None else runner.finish(decision, for_host)

    async def _take_reply(self, reply: Reply) -> Decision:
        return await in_thread(Approvals(self._active.runner).decide, reply, undo=self._undo)

    def _undo(self, decision: Decision) -> None:
        """The caller was cancelled, and never saw this decision."""
        runner = self._active.runner
        if decision.effect is ASK and not decision._is_repeat:
            Approvals(runner).decide(Reply(decision.id, False, why_not=CANCELLED, is_from_host=True))
        runner.withdraw(decision, CANCELLED)

    def stream(
        self, chunks: AsyncIterable[str | None] | Chunks, *, session: Any = None, context: Context = None
    ) -> AsyncIterator[str]:
        """`Guard.stream`, for `async for`."""
        stream = AnswerStream(self._active, session, context, ["after_agent"])
        return judged_chunks_async(chunks, stream, partial(self.after_agent, session=session, context=context))

    async def answer(self, question: Decision | str, *, approved: bool, by: Any, note: str | None = None) -> Question:
        """`Guard.answer`, to await."""
        return await in_thread(Approvals(self._active.runner).answer, answer_to(question, approved, by, note))

    async def questions(self, approver: Any = None, status: Status | None = "open") -> list[Question]:
        """`Guard.questions`, to await."""
        return await in_thread(Approvals(self._active.runner).questions, approver, statuses(status))


def answer_to(question: Decision | str, approved: bool, by: Any, note: str | None) -> Reply:
    if type(approved) is not bool:
        raise AnswerError("`approved` must be `True` or `False`")
    return Reply(question.id if isinstance(question, Decision) else question, approved, by, note)


def statuses(status: Status | None) -> tuple[Status, ...]:
    known: tuple[Status, ...] = get_args(Status)
    if status is not None and status not in known:
        raise GuardrailsError(f"`status` is one of {', '.join(known)}, or `None` for all")
    return known if status is None else (status,)


def _is_small(event: Event) -> bool:
    """An object of another type counts as large, since reading it may run the application's code."""
    pending, size = list(event.values()), 0
    for value in pending:
        kind = type(value)
        if kind is str or kind is bytes:
            size += len(value)
        elif kind is dict or kind is list or kind is tuple:
            size += _SIZE_OF_ITEM * len(value)
            if size > MAX_INLINE_SIZE:
                return False
            pending += value.values() if kind is dict else value
        elif kind not in SCALARS:
            return False
    return size <= MAX_INLINE_SIZE

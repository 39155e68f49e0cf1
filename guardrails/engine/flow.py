"""One tool call on its way through a guard: before, ask, after and error. Every host shares it."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from guardrails.engine.hooks import Context, Hooks, Reply, Result, call_event
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Answer, Decision, Effect

Approval: TypeAlias = bool | tuple[bool, str]
Approver: TypeAlias = Callable[[Decision], Approval | Awaitable[Approval]]
"""Is shown an `ask` decision. Gives `True` to approve, or `(approved, name)` to say who answered too."""

NOBODY_TO_ASK = "there is nobody to ask for approval"
NOTICE_KEY = "guard_notice"
MAX_QUESTIONS_PER_CALL = 5
_Value = TypeVar("_Value")


class Outcome(NamedTuple):
    value: Any
    """What the model should get: the tool's result, as rewritten, or a substitute."""
    before: Decision
    """The final decision on the call."""
    after: Decision | None = None
    """The decision on the result or the error, if the tool ran."""

    @property
    def refused(self) -> bool:
        return (self.after or self.before).effect in (Effect.DENY, Effect.ASK)


class ToolCall(Generic[Result]):
    """`hooks` is a guard or its `aio`. A host with one wrapper calls `run`; one with separate hooks takes the steps."""

    def __init__(
        self,
        hooks: Hooks[Result],
        name: str,
        args: Any,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
        schema: ToolSchema | None = None,
    ) -> None:
        self._hooks = hooks
        self.name = name
        self.args = args
        """As the model sent them."""
        self.session = session
        self.context = context
        self.call_id = call_id
        self.schema = schema

    def before(self) -> Result:
        return self._hooks.before_tool(
            self.name, self.args, session=self.session, context=self.context, call_id=self.call_id, schema=self.schema
        )

    def answer(self, question: str, approved: bool, by: str | None = None, **details: Any) -> Result:
        """The final decision, given the id of the `ask`. An answer to a question about any other call is a denial.

        `details` are `Reply.why_not` and `Reply.has_run`.
        """
        event = call_event(self.name, self.args, self.session, self.context)
        reply = Reply(Answer(question, approved is True, by), event, self.call_id, self.schema, **details)
        return self._hooks.take_reply(reply)

    def after(self, args: Any, result: Any) -> Result:
        """`args` are the ones that the tool ran with."""
        return self._hooks.after_tool(self.name, args, result, **self._afterwards())

    def after_part(self, args: Any, part: Any) -> Result:
        """For each thing that the tool gave beside its result."""
        return self._hooks.after_tool_part(self.name, args, part, **self._afterwards())

    def failed(self, args: Any, error: BaseException) -> Result:
        return self._hooks.on_tool_error(self.name, args, error, **self._afterwards())

    def _afterwards(self) -> dict[str, Any]:
        schema = self.schema and self.schema.converted
        return {"session": self.session, "context": self.context, "call_id": self.call_id, "schema": schema}

    async def admit(self, approver: Approver | None, wait: bool = True) -> Decision:
        """`before`, with any question put to `approver`. The result is never an `ask`."""
        decision: Decision = await maybe_await(self.before())
        for asked in range(MAX_QUESTIONS_PER_CALL + 1):
            if decision.effect is not Effect.ASK:
                break
            approved, by, why_not = await _ask(approver if asked < MAX_QUESTIONS_PER_CALL else None, decision, wait)
            decision = await maybe_await(self.answer(decision.id, approved, by, why_not=why_not))
        return decision

    async def run(self, execute: Callable[[Any], Any], approver: Approver | None = None, wait: bool = True) -> Outcome:
        """Judge the call, `execute` it with the judged arguments if it may go ahead, and judge what comes of that."""
        before = await self.admit(approver, wait)
        if before.response is not None:
            return Outcome(before.response, before)
        try:
            result = await maybe_await(execute(before.args)) if wait else execute(before.args)
        except Exception as error:
            recovery: Decision = await maybe_await(self.failed(before.args, error))
            if recovery.response is None:
                raise
            return Outcome(recovery.response, before, recovery)
        after: Decision = await maybe_await(self.after(before.args, result))
        return Outcome(after.result, before, after)

    def run_sync(self, execute: Callable[[Any], Any], approver: Approver | None = None) -> Outcome:
        """`run`, for a guard, tool and approver that are all synchronous."""
        return run_now(self.run(execute, approver, wait=False))


async def _ask(approver: Approver | None, decision: Decision, wait: bool) -> tuple[bool, str | None, str]:
    if approver is None:
        return False, None, NOBODY_TO_ASK
    try:
        # In a thread, since an approver that is not async waits for a person.
        is_direct = not wait or inspect.iscoroutinefunction(approver)
        reply: Any = approver(decision) if is_direct else await in_thread(approver, decision)
        if inspect.iscoroutine(reply) and not wait:
            reply.close()
            return False, None, "the approver is async, and the tool is not"
        reply = await maybe_await(reply)
        approved, by = reply if isinstance(reply, tuple) else (reply, None)
    except Exception as error:
        return False, None, f"the approver raised {type(error).__name__}"
    return approved is True, by, "it was not approved"


async def maybe_await(value: Any) -> Any:
    return await value if type(value) is not Decision and inspect.isawaitable(value) else value


def run_now(steps: Coroutine[Any, Any, _Value]) -> _Value:
    """Run a coroutine that never really waits, so that one flow serves sync and async hosts."""
    try:
        steps.send(None)
    except StopIteration as finished:
        result: _Value = finished.value
        return result
    steps.close()
    raise RuntimeError("synchronous code tried to wait")


async def in_thread(function: Callable[..., _Value], *arguments: Any) -> _Value:
    import asyncio  # slow to import, and already imported by whoever awaits this

    return await asyncio.to_thread(function, *arguments)


def rewrite_notice(decision: Decision) -> str | None:
    """What the model is told when its arguments were rewritten. Text stays out: a rule may have put a secret in."""
    if "args" not in decision.changed or decision.response is not None:
        return None
    changes = []
    for name in decision.changed_args:
        value = decision.args.get(name)
        state = f"is now {value}" if type(value) in (int, float, bool) else "was changed"
        changes.append(f"`{name}` {state if name in decision.args else 'was removed'}")
    return f"A policy changed the arguments before the tool ran: {', '.join(changes)} ({decision.reason})."


def with_notice(result: Any, notice: str | None) -> Any:
    """`result` with the notice beside it."""
    if notice is None:
        return result
    return {**result, NOTICE_KEY: notice} if isinstance(result, Mapping) else {"result": result, NOTICE_KEY: notice}

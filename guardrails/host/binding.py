"""`GuardBinding`: a guard plus one adapter's context and approver."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, Self, TypeAlias

from guardrails.audit.errors import LogBusyError
from guardrails.engine.background import in_thread, submit
from guardrails.engine.core import GuardCore
from guardrails.engine.decide.judge import error_reason, new_decision, refuse_for_error
from guardrails.engine.decide.verdict import refuse
from guardrails.engine.hooks import call_event
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Cause, Decision
from guardrails.host.caller import (
    SCOPE,
    Caller,
    ContextError,
    Scope,
    as_context,
    inherit_context,
    merge_context,
    session_for,
    session_scope,
)
from guardrails.host.concurrency import run_sync
from guardrails.host.rule_queries import RuleQueries
from guardrails.policy.problems import Problem
from guardrails.state import StateError

ContextOption: TypeAlias = Mapping[str, Any] | Callable[..., Any] | None
"""A map, or a function (sync or async) that gives one. Each adapter says what the function is called with."""
Approval: TypeAlias = bool | tuple[bool, Any] | tuple[bool, Any, str] | None
Approver: TypeAlias = Callable[[Decision], Approval | Awaitable[Approval]]
"""Is given an `ask` decision. Returns `True`, `False`, `(approved, by)`, `(approved, by, note)`, or `None` to leave
it to the stored answers."""


class GuardBinding(RuleQueries):
    """An adapter makes one from its options, and then a `ToolCall` or `ModelCall` for each call of its host.

    The kit's steps are coroutines. With `is_async=False` they never suspend, and `run_sync` runs them.
    """

    def __init__(
        self, guard: GuardCore, context: ContextOption = None, approver: Approver | None = None, is_async: bool = True
    ) -> None:
        if not isinstance(guard, GuardCore):
            raise GuardrailsError(f"the guard must come from `Guard.load(…)`, and is a `{type(guard).__name__}`")
        if not (context is None or callable(context) or as_context(context) is not None):
            raise GuardrailsError("`context` must be a map, or a function that gives one")
        if not (approver is None or callable(approver)):
            raise GuardrailsError("`approver` must be a function of the `ask` decision")
        self.guard = guard
        self.context = context
        self.approver = approver
        self.is_async = is_async

    def in_mode(self, is_async: bool) -> Self:
        """The same binding, for a sync or an async run."""
        if is_async == self.is_async:
            return self
        other = copy(self)
        other.is_async = is_async
        return other

    async def wait(self, outcome: Any) -> Any:
        """The value of a call to one of the host's functions, which is awaitable only in an async run."""
        return await outcome if self.is_async else outcome

    def as_callback(self, steps: Callable[..., Any]) -> Callable[..., Any]:
        """A coroutine function, in the form in which the host calls functions in this run."""
        return steps if self.is_async else lambda *given, **named: run_sync(steps(*given, **named))

    def register_tools(self, schemas: Iterable[ToolSchema]) -> list[Problem]:
        """Check the rules against the host's tools, and return what is wrong.

        Each problem is also logged and issued as a `PolicyWarning`, once. A tool whose name a rule nearly matches is
        denied from then on, since that rule would otherwise never fire. So register all known tools together: a name
        that seems misspelt may be that of another.
        """
        return self.guard._active.register_tools(schemas)

    async def caller(
        self,
        context: Mapping[str, Any],
        *source: Any,
        conversation: object = None,
        session: Any = None,
        is_agent: bool = True,
    ) -> Caller:
        """Who an event is judged for. `context` is what the host knows, such as `user` and `agent`.

        The context is that of the current scope, then the host's, then the application's, whose function is called
        with `source`. The session is `session`, or else the scope's, or else is made from the user and `conversation`.
        """
        error = None
        if self.context is not None:
            try:
                context = merge_context(context, await self._application_context(source))
            except ContextError as failure:
                error = failure
        context = inherit_context(context, is_agent)
        return Caller(session_for(conversation, context) if session is None else session, context, error)

    async def _application_context(self, source: tuple[Any, ...]) -> Mapping[str, Any]:
        try:
            given = self.context(*source) if callable(self.context) else self.context
            if self.is_async and inspect.isawaitable(given):
                given = await given
        except Exception as error:
            raise ContextError(f"the `context` function raised {type(error).__name__}") from error
        if inspect.iscoroutine(given):
            given.close()
            raise ContextError("the `context` function is async, and the run is not")
        if (fields := {} if given is None else as_context(given)) is None:
            raise ContextError(f"the `context` function must give a map, not `{type(given).__name__}`")
        return fields

    def inside_tool(self, caller: Caller) -> AbstractContextManager[None]:
        """Run a tool in this block. Agents and guarded functions that it starts share its session and context."""
        return session_scope(caller.session, caller.context, self)

    def enter_tool(self, caller: Caller) -> None:
        """`inside_tool` for the rest of the current task, for a host that gives each call a task of its own."""
        SCOPE.set(Scope(caller.session, caller.context, self))

    async def decide(self, hook: str, caller: Caller, *variables: Any, **details: Any) -> Decision:
        """Call the guard's method for `hook`. Prefer `ToolCall` and `ModelCall`, which do so in the right order."""
        guard, is_idle = self.guard, hook != "before_tool" and hook not in self.hooks
        if caller.error is not None and not is_idle:
            call = dict(zip(("tool", "args"), variables, strict=False)) if HOOKS[hook].has_tool else {}
            return self.refuse(hook, caller.error, caller, **call, call_id=details.get("call_id"))
        waits = self.is_async and not is_idle
        method = getattr(guard.aio if waits else guard, hook)
        outcome = method(*variables, session=caller.session, context=caller.context, **details)
        decision: Decision = await outcome if waits else outcome
        return decision

    def refuse(
        self,
        hook: str,
        reason: str | Exception,
        caller: Caller,
        tool: Any = None,
        args: Any = None,
        call_id: str | None = None,
    ) -> Decision:
        """A logged denial of something that could not be given to the rules. A foreign exception's text is left out."""
        event = call_event(tool, args, caller.session, caller.context)
        if not HOOKS[hook].has_tool:
            del event["tool"], event["args"]
        decision = new_decision(hook, event)
        decision.call_id = call_id
        if isinstance(reason, StateError):
            refuse_for_error(decision, reason)
        else:
            refuse(decision, Cause.HOST, reason if isinstance(reason, str) else error_reason(reason))
        if isinstance(reason, str):  # the adapter's own words, which are fit for the user
            decision.response = HOOKS[hook].refusal(reason)
        runner = self.guard._active.runner
        try:
            return runner.record(decision, wait=not self.is_async)
        except LogBusyError:  # it is a denial whether or not it can be logged
            submit(runner.record, decision)
            return decision

    async def _off_loop(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that may block, such as one that uses the store."""
        return await in_thread(function, *arguments) if self.is_async else function(*arguments)

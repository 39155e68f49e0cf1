"""Sync or async: the adapter's flows are coroutines, written once, that wait only in an async run."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from guardrails.engine.flow import in_thread, run_now
from guardrails.engine.guard import Guard
from guardrails.engine.hooks import Hooks


class Pace(NamedTuple):
    guard: Guard
    waits: bool

    @property
    def hooks(self) -> Hooks[Any]:
        return self.guard.aio if self.waits else self.guard

    async def of(self, outcome: Any) -> Any:
        """The value of a call to `hooks`, or to a handler of LangChain's."""
        return await outcome if self.waits else outcome

    async def stored(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call something that may wait for the state store."""
        return await in_thread(function, *arguments) if self.waits and self.guard.notes.blocks else function(*arguments)

    def handler(self, steps: Callable[[Any], Any]) -> Callable[[Any], Awaitable[Any] | Any]:
        """A coroutine function, in the form in which LangChain will call it."""
        return steps if self.waits else lambda request: run_now(steps(request))

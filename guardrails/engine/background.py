"""Threads of our own for work that would hold an event loop. The application's default executor is left alone."""

import contextvars
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from guardrails.functions.lookup import CALLERS_LOOP

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

MAX_THREADS = 128
"""They start on demand. With fewer, calls that all wait for one silent store would wait in turn."""
_Value = TypeVar("_Value")


@cache
def _executor(process: int) -> "ThreadPoolExecutor":
    """One for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MAX_THREADS, "guardrails")


def submit(function: Callable[..., _Value], *arguments: Any) -> "Future[_Value]":
    return _executor(os.getpid()).submit(contextvars.copy_context().run, function, *arguments)


async def in_thread(
    function: Callable[..., _Value], *arguments: Any, undo: Callable[[_Value], object] | None = None
) -> _Value:
    """If the caller is cancelled, `function` still runs to its end, and `undo` is then called with its result."""
    import asyncio  # slow to import, and already imported by whoever awaits this

    context = contextvars.copy_context()
    context.run(CALLERS_LOOP.set, asyncio.get_running_loop())
    future = _executor(os.getpid()).submit(context.run, function, *arguments)
    try:
        return await asyncio.shield(asyncio.wrap_future(future))
    except asyncio.CancelledError:
        if undo is not None:
            submit(lambda: undo(future.result()))
        raise

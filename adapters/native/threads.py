"""Crossing between synchronous and asynchronous code."""

import asyncio
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from guardrails.host import start_thread

_Value = TypeVar("_Value")


@contextmanager
def in_background(work: Coroutine[Any, Any, _Value]) -> Iterator[Future[_Value]]:
    """Run `work` in a thread with an event loop of its own. Leaving the block cancels what is left of it."""
    started: Future[asyncio.Future[_Value]] = Future()

    async def main() -> _Value:
        task = asyncio.ensure_future(work)
        started.set_result(task)
        return await task

    outcome = start_thread(asyncio.run, main())
    try:
        yield outcome
    finally:
        task = started.result()
        with suppress(RuntimeError):  # the loop has closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        wait([outcome])


def run_to_end(work: Coroutine[Any, Any, _Value]) -> _Value:
    """`asyncio.run`, which also works where a loop is running already, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with in_background(work) as outcome:
            return outcome.result()
    return asyncio.run(work)

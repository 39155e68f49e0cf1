"""Crossing between synchronous and asynchronous code."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from guardrails.engine.flow import maybe_await

_Value = TypeVar("_Value")


def _start(function: Callable[..., _Value], *arguments: Any) -> Future[_Value]:
    executor = ThreadPoolExecutor(1, "guardrails-agent")
    future = executor.submit(contextvars.copy_context().run, function, *arguments)
    executor.shutdown(wait=False)
    return future


async def in_own_thread(function: Callable[..., _Value], *arguments: Any) -> _Value:
    """Unlike `asyncio.to_thread`, this never queues behind slow calls, nor makes the guard queue behind it."""

    def run() -> _Value:
        try:
            return function(*arguments)
        except StopIteration as error:  # a future cannot hold one, and would wait for ever
            raise RuntimeError("the function raised StopIteration") from error

    return await asyncio.wrap_future(_start(run))


async def without_blocking(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that is async, or may block."""
    is_async = inspect.iscoroutinefunction(function)
    return await maybe_await(function(*arguments) if is_async else await in_own_thread(function, *arguments))


@contextmanager
def in_background(work: Coroutine[Any, Any, _Value]) -> Iterator[Future[_Value]]:
    """Run `work` in a thread with an event loop of its own. Leaving the block cancels what is left of it."""
    started: Future[asyncio.Future[_Value]] = Future()

    async def main() -> _Value:
        task = asyncio.ensure_future(work)
        started.set_result(task)
        return await task

    outcome = _start(asyncio.run, main())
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

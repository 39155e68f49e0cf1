"""Writing a flow once, as a coroutine, and running it from both sync and async code."""

import contextvars
import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

_Value = TypeVar("_Value")


def run_sync(steps: Coroutine[Any, Any, _Value]) -> _Value:
    """Run a coroutine that never suspends, as those of a binding with `is_async=False` do. It needs no event loop."""
    try:
        steps.send(None)
    except StopIteration as finished:
        result: _Value = finished.value
        return result
    steps.close()
    raise RuntimeError("synchronous code tried to wait")


async def maybe_await(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def start_thread(function: Callable[..., _Value], *arguments: Any) -> "Future[_Value]":
    """Call `function` in a new thread, with this one's context variables."""
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1, "guardrails-call")
    future = executor.submit(contextvars.copy_context().run, function, *arguments)
    executor.shutdown(wait=False)
    return future


async def call_async(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an application's function, which is async or may block for long, without blocking the event loop.

    A sync function gets a thread of its own. In a pool, other work would queue behind a person who is slow to answer.
    """
    import asyncio  # slow to import, and already imported by whoever awaits this

    def run() -> Any:
        try:
            return function(*arguments)
        except StopIteration as error:  # a future cannot hold one, and would wait for ever
            raise RuntimeError("the function raised StopIteration") from error

    is_async = inspect.iscoroutinefunction(function)
    return await maybe_await(run() if is_async else await asyncio.wrap_future(start_thread(run)))

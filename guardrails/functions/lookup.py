"""`Lookup`: an application function that asks something outside, with a timeout and a cache."""

import contextvars
import inspect
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from guardrails.cel.errors import CelError
from guardrails.durations import to_seconds
from guardrails.errors import GuardrailsError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

MAX_RUNNING = 256
"""For each lookup. A sync function that has timed out cannot be stopped, so its threads must not pile up."""
CALLERS_LOOP = contextvars.ContextVar["AbstractEventLoop | None"]("guardrails_callers_loop", default=None)
"""On a thread that decides for `guard.aio`: the event loop that is waiting for it."""


class LookupTimeoutError(CelError):
    """A lookup did not answer in time."""


class Lookup:
    """For `functions={"tenant": Lookup(fetch_tenant, timeout="1s", cache="60s")}`. The function may be async.

    Identical calls at the same time share one call. With `cache`, its value is then reused for that long; a
    failure never is. An async function runs in the caller's event loop under `guard.aio`, and otherwise in one that
    all lookups share.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        timeout: str | float | timedelta = "5s",
        cache: str | float | timedelta | None = None,
        max_cached: int = 10_000,
    ) -> None:
        if not callable(function):
            raise GuardrailsError(f"`Lookup` takes a function, not `{type(function).__name__}`")
        if type(max_cached) is not int or max_cached < 0:
            raise GuardrailsError("`Lookup`: `max_cached` must be a whole number, 0 or more")
        try:
            self._timeout, self._lifetime = to_seconds(timeout), 0.0 if cache is None else to_seconds(cache)
        except (ValueError, TypeError) as error:
            raise GuardrailsError(f"`Lookup`: {error}") from None
        self.__wrapped__ = function
        self._max_cached = max_cached
        self._cached: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._process = 0

    def __call__(self, *arguments: Any) -> Any:
        return self.fetch(arguments, None, time.time())

    def fetch(self, arguments: tuple[Any, ...], key: Hashable | None, now: float) -> Any:
        """`key` identifies the arguments, if they can be told apart. `now` is the guard's time."""
        with _lock(os.getpid()):
            if self._process != os.getpid():  # calls that were running at a fork never end in the child
                self._process, self._running = os.getpid(), 0
                self._shared: dict[Hashable, tuple[float, Future[Any]]] = {}
            if key in self._cached and 0 <= now - self._cached[key][0] < self._lifetime:
                self._cached.move_to_end(key)
                return self._cached[key][1]
            deadline, future = self._shared.get(key, (0.0, None))
            if future is None or deadline <= time.monotonic():
                if self._running >= MAX_RUNNING:
                    raise CelError(f"{MAX_RUNNING} calls of the lookup are still running")
                deadline, future = time.monotonic() + self._timeout, self._start(arguments)
                self._running += 1
                if key is not None:
                    self._shared[key] = deadline, future
                future.add_done_callback(lambda done: self._finish(key, done, now))
        from concurrent.futures import wait

        wait([future], max(0.0, deadline - time.monotonic()))
        # The future is not cancelled here: a call must count as running until it has really ended.
        is_late = time.monotonic() >= deadline
        if not future.done() or future.cancelled() or (is_late and future.exception() is not None):
            raise LookupTimeoutError(f"the lookup did not answer within {self._timeout:g} s")
        return future.result()

    def _finish(self, key: Hashable | None, future: "Future[Any]", now: float) -> None:
        with _lock(os.getpid()):
            self._running -= 1
            if self._shared.get(key, (0.0, None))[1] is not future:
                return
            del self._shared[key]
            if self._lifetime and not future.cancelled() and future.exception() is None:
                self._cached[key] = now, future.result()
                self._cached.move_to_end(key)
                while self._cached and (
                    len(self._cached) > self._max_cached or now - next(iter(self._cached.values()))[0] >= self._lifetime
                ):
                    self._cached.popitem(last=False)

    def _start(self, arguments: tuple[Any, ...]) -> "Future[Any]":
        import asyncio
        from concurrent.futures import Future

        function, future = self.__wrapped__, Future[Any]()
        if is_async(function):
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(function(*arguments), self._timeout), _loop())

        def run() -> None:
            try:
                result = function(*arguments)
                if inspect.iscoroutine(result):  # as from a lambda
                    limited = asyncio.wait_for(result, self._timeout)
                    result = asyncio.run_coroutine_threadsafe(limited, _loop()).result()
                future.set_result(result)
            except BaseException as error:
                future.set_exception(error if isinstance(error, Exception) else CelError("the lookup was cancelled"))

        future.set_running_or_notify_cancel()
        threading.Thread(
            target=contextvars.copy_context().run, args=[run], name="guardrails-lookup", daemon=True
        ).start()
        return future


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _loop() -> "AbstractEventLoop":
    """The caller's loop if it can be used, since the application's async clients may be bound to it."""
    loop = CALLERS_LOOP.get()
    with _lock(os.getpid()):
        return loop if loop is not None and loop.is_running() else _shared_loop(os.getpid())


@cache
def _shared_loop(process: int) -> "AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="guardrails-lookups", daemon=True).start()
    return loop


_locks: dict[int, threading.RLock] = {}


def _lock(process: int) -> threading.RLock:
    """One for each process: a lock that was held at a fork would never be released in the child."""
    return _locks.get(process) or _locks.setdefault(process, threading.RLock())

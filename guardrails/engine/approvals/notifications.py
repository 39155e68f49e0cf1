"""Telling people about new questions, without ever holding up a decision."""

import atexit
import inspect
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from guardrails.errors import GuardrailsError
from guardrails.state import Question

MAX_THREADS = 8
MAX_WAITING = 10_000
FLUSH_SECONDS = 5.0
"""How long closing the guard, or ending the process, waits for notifications that are under way."""


class Notifications:
    """Calls `on_question` on background threads. A question is already stored, so a failure loses only the notice."""

    def __init__(self, on_question: Callable[[Question], object], on_failure: Callable[[Question, str], None]) -> None:
        self._on_question = on_question
        self._on_failure = on_failure
        self._process = 0
        _ALL.add(self)

    def __call__(self, question: Question) -> None:
        with _starting:
            if self._process != os.getpid():  # a forked child has none of its parent's threads
                self._process, self._waiting, self._threads = os.getpid(), deque[Question](), 0
            is_full = len(self._waiting) >= MAX_WAITING
            if not is_full:
                self._waiting.append(question)
                if self._threads < MAX_THREADS:
                    with suppress(RuntimeError):  # no thread can start; one that is running may still take it
                        threading.Thread(target=self._work, name="guardrails-notify", daemon=True).start()
                        self._threads += 1
        if is_full:
            self._report(question, f"{MAX_WAITING:,} notifications are waiting already")

    def flush(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        while self._process == os.getpid() and self._threads and time.monotonic() < deadline:
            time.sleep(0.005)

    def _work(self) -> None:
        while True:
            with _starting:
                if not self._waiting:
                    self._threads -= 1
                    return
                question = self._waiting.popleft()
            try:
                if inspect.iscoroutine(outcome := self._on_question(question)):
                    import asyncio

                    asyncio.run(outcome)
            except Exception as error:
                self._report(question, str(error) if isinstance(error, GuardrailsError) else type(error).__name__)

    def _report(self, question: Question, why: str) -> None:
        with suppress(GuardrailsError):
            self._on_failure(question, why)


_ALL: "weakref.WeakSet[Notifications]" = weakref.WeakSet()
_starting = threading.Lock()


@atexit.register
def _flush_all() -> None:
    for each in list(_ALL):
        each.flush()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)

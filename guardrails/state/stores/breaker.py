"""A circuit breaker: after one call has waited in vain for a store, the next ones fail at once until it answers."""

import threading
import time
from collections.abc import Callable

from guardrails.state.errors import StateError, UnavailableError

SLOW_FAILURE_SECONDS = 0.15
"""A quicker failure does not open the breaker, since trying again costs little."""
GRACE_SECONDS = 0.05
"""One caller at a time waits this long for the probe, so that the first call after a recovery succeeds."""
LONGEST_OPEN_SECONDS = 300.0


class CircuitBreaker:
    """The breaker is open while a background thread probes the store, so a forked child starts with it closed."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self.prober: threading.Thread | None = None
        """If this is set, call `check` before using the store."""
        self._probe = probe
        self._cause = ""
        self._waiting = threading.Lock()

    def failed(self, error: UnavailableError, started: float) -> None:
        """Report the failure of a call that began at `started`, by the monotonic clock."""
        if time.monotonic() - started >= SLOW_FAILURE_SECONDS and not ((prober := self.prober) and prober.is_alive()):
            self._cause, self._waiting = str(error), threading.Lock()
            prober = threading.Thread(target=self._run, name="guardrails-store-probe", daemon=True)
            with self._waiting:
                self.prober = prober
                prober.start()

    def check(self) -> None:
        """Raise `UnavailableError` if the store is known to be down."""
        prober, waiting = self.prober, self._waiting
        if prober and waiting.acquire(blocking=False):
            try:
                prober.join(GRACE_SECONDS)
            finally:
                waiting.release()
        if prober and prober.is_alive():
            raise UnavailableError(self._cause)

    def close(self) -> None:
        self.prober = None

    def _run(self) -> None:
        deadline = time.monotonic() + LONGEST_OPEN_SECONDS
        while self.prober is threading.current_thread() and (started := time.monotonic()) < deadline:
            try:
                self._probe()
                break
            except StateError:
                if time.monotonic() - started < SLOW_FAILURE_SECONDS:
                    break
        if self.prober is threading.current_thread():
            self.prober = None

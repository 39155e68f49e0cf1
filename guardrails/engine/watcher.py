"""Noticing that policy files have changed."""

import os
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from guardrails.policy.files import policy_files

POLL_SECONDS = 0.5
POLLS_BETWEEN_RETRIES = 10
"""After a failure, whose cause may lie in a file that is not watched yet."""
_CLOCK_SLACK_NANOSECONDS = 10_000_000


class Watched(Protocol):
    def reload(self) -> bool: ...


def file_stamps(paths: Iterable[Path]) -> list[tuple[Path, int, int, int, int]]:
    """Changes when a file is written, renamed over or relinked, and when a folder gains or loses a policy."""
    found = []
    for path in paths:
        with suppress(OSError):
            for file in policy_files(path) if path.is_dir() else [path]:
                status = file.stat()
                found.append((file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return found


class Watcher:
    """Polls, since that works alike for editors, network mounts and Kubernetes' swapped links.

    It ends when it is stopped or its guard is collected, and starts again in a forked child.
    """

    def __init__(self, guard: Watched, paths: list[Path], loaded_after: int) -> None:
        self._guard = weakref.ref(guard)
        self.paths = paths
        # A file that changed while it was being loaded counts as not seen.
        self._seen = [each for each in file_stamps(paths) if each[-1] < loaded_after - _CLOCK_SLACK_NANOSECONDS]
        _watchers.add(self)
        self._start()

    def stop(self) -> None:
        _watchers.discard(self)
        self._stopped.set()

    def _start(self) -> None:
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="guardrails-watch", daemon=True).start()

    def _run(self) -> None:
        previous, retry_in = self._seen, -1
        while not self._stopped.wait(POLL_SECONDS) and self._guard() is not None:
            current, retry_in = file_stamps(self.paths), retry_in - 1
            # Half of a file may well be a valid policy, so wait until two polls agree.
            if current == previous and (current != self._seen or retry_in == 0):
                self._seen = current
                retry_in = -1 if self._reload() else POLLS_BETWEEN_RETRIES
            previous = current

    def _reload(self) -> bool:
        guard = self._guard()
        with suppress(Warning):  # raised only if the application has made warnings errors; the log has it too
            return guard is None or guard.reload()
        return False


_watchers: "weakref.WeakSet[Watcher]" = weakref.WeakSet()


def _restart_all() -> None:
    for watcher in _watchers:
        watcher._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)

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


class Watched(Protocol):
    def reload(self) -> bool: ...


def stamp(paths: Iterable[Path]) -> list[object]:
    """Changes when a file is written, renamed over or relinked, and when a folder gains or loses a policy."""
    found: list[object] = []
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

    def __init__(self, guard: Watched, paths: list[Path], seen: list[object]) -> None:
        self._guard = weakref.ref(guard)
        self.paths = paths
        self._seen = seen
        self._stopped = threading.Event()
        _watchers.add(self)
        self._start()

    def stop(self) -> None:
        _watchers.discard(self)
        self._stopped.set()

    def _start(self) -> None:
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="guardrails-watch", daemon=True).start()

    def _run(self) -> None:
        previous = self._seen
        while not self._stopped.wait(POLL_SECONDS) and self._guard() is not None:
            current = stamp(self.paths)
            # Half of a file may well be a valid policy, so wait until two looks agree.
            if current != self._seen and current == previous:
                self._seen = current
                self._reload()
            previous = current

    def _reload(self) -> None:
        if (guard := self._guard()) is not None:
            with suppress(Warning):  # raised only if the application has made warnings errors; the log has it too
                guard.reload()


_watchers: "weakref.WeakSet[Watcher]" = weakref.WeakSet()


def _restart_all() -> None:
    for watcher in _watchers:
        watcher._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)

"""Noticing that policy files have changed."""

import os
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from guardrails.engine.active_policies import ActivePolicies
from guardrails.policy.files import policy_files

POLL_SECONDS = 0.5
POLLS_BETWEEN_RETRIES = 10
"""After a failure, whose cause may lie in a file that is not watched yet."""
POLLS_WHILE_UNFINISHED = 60
"""How long a file that has only lost its end must stay the same before it is taken to be complete."""
_CLOCK_SLACK_NANOSECONDS = 10_000_000


def file_stamps(paths: Iterable[Path]) -> list[tuple[Path, int, int, int, int]]:
    """Changes when a file is written, renamed over or relinked, and when a folder gains or loses a policy."""
    found = []
    for path in paths:
        try:
            for file in policy_files(path) if path.is_dir() else [path]:
                status = file.stat()
                found.append((file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            found.append((path, 0, 0, 0, 0))
    return found


class Watcher:
    """Polls, since that works alike for editors, network mounts and Kubernetes' swapped links.

    It ends when it is stopped or its guard is collected, and starts again in a forked child.
    """

    def __init__(self, active: ActivePolicies, loaded_after: int) -> None:
        self._active = weakref.ref(active)
        # A file that changed while it was being loaded counts as not seen.
        self._seen = [each for each in file_stamps(active.paths) if each[-1] < loaded_after - _CLOCK_SLACK_NANOSECONDS]
        _watchers.add(self)
        self._start()

    def stop(self) -> None:
        _watchers.discard(self)
        self._stopped.set()

    def _start(self) -> None:
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="guardrails-watch", daemon=True).start()

    def _run(self) -> None:
        self._previous, self._polls_unchanged = self._seen, 0
        while not self._stopped.wait(POLL_SECONDS) and (active := self._active()) is not None:
            # A reload records its own errors. It still raises if the application has made warnings errors.
            with suppress(Exception):
                self._poll(active)
            del active

    def _poll(self, active: ActivePolicies) -> None:
        current = file_stamps(active.paths)
        self._polls_unchanged = self._polls_unchanged + 1 if current == self._previous else 0
        self._previous = current
        is_retry = active.reload_error is not None and self._polls_unchanged % POLLS_BETWEEN_RETRIES == 0
        # Half of a file may well be a valid policy, so wait until two polls agree.
        if self._polls_unchanged and (current != self._seen or is_retry):
            self._seen = current
            active.reload(allow_shortened=self._polls_unchanged >= POLLS_WHILE_UNFINISHED)


_watchers: "weakref.WeakSet[Watcher]" = weakref.WeakSet()


def _restart_all() -> None:
    for watcher in _watchers:
        watcher._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)

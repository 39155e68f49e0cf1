"""What recorders do when the process forks or exits."""

import atexit
import os
import sys
import time
import weakref
from functools import cache
from typing import Protocol

CLOSE_SECONDS = 3.0
"""For all the recorders of a process together."""


class Resident(Protocol):
    def leave_parent(self) -> None: ...

    def close(self, timeout: float) -> None: ...


_residents: weakref.WeakSet[Resident] = weakref.WeakSet()


def register(resident: Resident) -> None:
    _residents.add(resident)


@cache
def expect_exit(process: int) -> None:
    """A worker of `multiprocessing` exits without `atexit`, and clears at its start what was registered before."""
    if utilities := sys.modules.get("multiprocessing.util"):
        utilities.Finalize(None, _close_all, exitpriority=0)


def _close_all() -> None:
    deadline = time.monotonic() + CLOSE_SECONDS
    for resident in list(_residents):
        resident.close(max(0, deadline - time.monotonic()))


def _after_fork() -> None:
    for resident in list(_residents):
        resident.leave_parent()


atexit.register(_close_all)
os.register_at_fork(after_in_child=_after_fork)

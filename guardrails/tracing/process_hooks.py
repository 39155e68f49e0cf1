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


class ProcessResource(Protocol):
    def reset_after_fork(self) -> None: ...

    def close(self, timeout: float) -> None: ...


_resources: weakref.WeakSet[ProcessResource] = weakref.WeakSet()


def register(resource: ProcessResource) -> None:
    _resources.add(resource)


@cache
def register_worker_exit(process: int) -> None:
    """Register the exit hook in a `multiprocessing` worker, which skips `atexit` and clears inherited finalizers."""
    if utilities := sys.modules.get("multiprocessing.util"):
        utilities.Finalize(None, _close_all, exitpriority=0)


def _close_all() -> None:
    deadline = time.monotonic() + CLOSE_SECONDS
    for resource in list(_resources):
        resource.close(max(0, deadline - time.monotonic()))


def _after_fork() -> None:
    for resource in list(_resources):
        resource.reset_after_fork()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

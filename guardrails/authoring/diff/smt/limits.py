"""The limits on one question. The solver runs in a child process, since some of its steps ignore its own time limit."""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

MAX_STEP_SECONDS = 2.0
"""For one translation, solver call or round of guesses. It is processor time, so other load changes no verdict."""
MAX_SOLVER_BYTES = 1 << 30
MAX_TERMS = 30_000


class LimitError(Exception):
    """A question is too large, or time has run out. The message says which."""


def run_limited(work: Callable[[], T], seconds_left: float) -> T:
    """The result of `work`, which must be picklable. Raises `LimitError` if it passes a limit or crashes."""
    if sys.platform != "linux":
        return work()
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # about other threads, whose locks the child does not use
        child = os.fork()
    if not child:
        try:
            with open(writing, "wb") as pipe:
                _limit_this_process(seconds_left)
                pickle.dump(work(), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code == -signal.SIGALRM:
        raise LimitError("the time limit was reached")
    if code == -signal.SIGPROF:
        raise LimitError(f"the solver took more than {MAX_STEP_SECONDS:g} s")
    if code:
        raise LimitError(f"the solver failed, or needed more than {MAX_SOLVER_BYTES >> 20:,} MiB")
    result: T = pickle.loads(answer)
    return result


def _limit_this_process(seconds_left: float) -> None:
    import resource

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the C++ runtime prints a message when memory runs out
    for timer, alarm, seconds in (
        (signal.ITIMER_PROF, signal.SIGPROF, MAX_STEP_SECONDS),
        (signal.ITIMER_REAL, signal.SIGALRM, seconds_left),
    ):
        signal.signal(alarm, signal.SIG_DFL)
        signal.setitimer(timer, seconds)
    most = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize() + MAX_SOLVER_BYTES
    if not 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < most:
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

"""Ready-made approvers: the person at the terminal, and whoever answers from elsewhere."""

import getpass
import sys
import threading
import time
from collections.abc import Callable, Iterator

from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.snapshots import snapshot
from guardrails.engine.background import in_thread
from guardrails.events import Decision
from guardrails.state import Question, StateError
from guardrails.terminal import printable

FIRST_POLL_SECONDS, LAST_POLL_SECONDS = 0.02, 1.0
_one_at_a_time = threading.Lock()


def terminal_approver(decision: Decision) -> tuple[bool, str]:
    """Show the reason and the exact arguments, and wait for an answer. Anything but `y` or `yes` is a no."""
    lines = [f"Approval needed: {decision.reason}", f"  tool: {decision.tool}"]
    lines += [f"  {name} = {value!r}" for name, value in snapshot(decision.args, Frame()).items()]
    with _one_at_a_time:
        print("", *map(printable, lines), "Allow this call? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes"), getpass.getuser()


class AnswerWaiter:
    """An approver that waits for the answer to be stored from elsewhere. `guard.wait_for_answer` makes one."""

    def __init__(self, find: Callable[[str], Question | None], seconds: float) -> None:
        self._find = find
        self._seconds = seconds

    def __call__(self, decision: Decision) -> None:
        for delay in self._delays():
            if not self._is_open(decision):
                return
            time.sleep(delay)

    async def aio(self, decision: Decision) -> None:
        """Holds no thread while it waits."""
        import asyncio

        for delay in self._delays():
            if not await in_thread(self._is_open, decision):
                return
            await asyncio.sleep(delay)

    def _delays(self) -> Iterator[float]:
        deadline, delay = time.monotonic() + self._seconds, FIRST_POLL_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            yield min(delay, left)
            delay = min(delay * 1.5, LAST_POLL_SECONDS)

    def _is_open(self, decision: Decision) -> bool:
        try:
            question = self._find(decision.id)
        except StateError:
            return True  # the store may be back before the time is up
        return question is not None and question.status == "open"

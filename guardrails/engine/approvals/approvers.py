"""Asking the person at the terminal."""

import getpass
import sys
import threading

from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.snapshots import snapshot
from guardrails.events import Decision
from guardrails.terminal import printable

_one_at_a_time = threading.Lock()


def terminal_approver(decision: Decision) -> tuple[bool, str]:
    """Show the reason and the exact arguments, and wait for an answer. Anything but `y` or `yes` is a no."""
    lines = [f"Approval needed: {decision.reason}", f"  tool: {decision.tool}"]
    lines += [f"  {name} = {value!r}" for name, value in snapshot(decision.args, Frame()).items()]
    with _one_at_a_time:
        print("", *map(printable, lines), "Allow this call? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes"), getpass.getuser()

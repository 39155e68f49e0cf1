"""Listing one approver's questions among many, and answering and resuming one."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, table
from guardrails import Guard

OPEN_QUESTIONS = 10_000
POLICY = """
name: support
rules:
  - id: refund
    effect: ask
    approvers: {when: approver.role == "manager" && approver.tenant == context.tenant}
"""
MANAGER = {"id": "ann", "role": "manager", "tenant": "t7"}


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def measure(folder, state):
    (policy := Path(folder, "support.yaml")).write_text(POLICY)
    guard = Guard.load(policy, state=state, audit=None)
    for number in range(OPEN_QUESTIONS):
        context = {"user": {"id": f"u{number}"}, "tenant": f"t{number % 50}"}
        guard.before_tool("refund", {"order": f"A{number}", "amount": 600}, session=f"s{number}", context=context)
    theirs, listing = min((timed(lambda: guard.questions(approver=MANAGER)) for _ in range(3)), key=lambda run: run[1])
    _, answering = timed(lambda: [guard.answer(each.id, approved=True, by=MANAGER) for each in theirs])
    _, resuming = timed(lambda: [guard.resume(each.id) for each in theirs])
    return (
        f"{duration(listing)} ({len(theirs)} found)",
        duration(answering / len(theirs)),
        duration(resuming / len(theirs)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        stores = {"memory": "memory", "SQLite": Path(scratch, "state.db")}
        rows = [(name, *measure(scratch, state)) for name, state in stores.items()]
    table(
        f"Approvals, with {OPEN_QUESTIONS:,} open",
        ("Store", "One approver's list (target: under 1 s)", "Answer", "Resume"),
        rows,
    )

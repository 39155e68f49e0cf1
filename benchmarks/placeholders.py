"""What placeholders cost, by the size of the session's table, beside masking the same result for good."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, table
from guardrails import Guard

MASK = "rules: [{id: mask, hook: after_tool, effect: rewrite, set: {result: \"redact(result, ['email'])\"}}]"
PLACEHOLDERS = "placeholders: {kinds: [email], reveal: {send: [to]}}"
RESULT = {"owner": "user0@example.com", "note": "The parcel left the warehouse on Monday. " * 25}


def timed(work, repeats=50):
    work()
    started = time.process_time()
    for _ in range(repeats):
        work()
    return duration((time.process_time() - started) / repeats)


def measure(folder, state, size):
    guards = []
    for name, text in ("mask", MASK), ("placeholders", PLACEHOLDERS):
        (policy := Path(folder, f"{name}.yaml")).write_text(text)
        guards.append(Guard.load(policy, state=state, audit=None))
    mask, guard = guards
    guard.after_tool("find", {}, [f"user{number}@example.com" for number in range(size)], session=size)
    return (
        timed(lambda: mask.after_tool("find", {}, RESULT, session=size)),
        timed(lambda: guard.after_tool("find", {}, RESULT, session=size)),
        timed(lambda: guard.before_tool("send", {"to": "<email_1>"}, session=size)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [(f"{size:,}", *measure(scratch, Path(scratch, "state.db"), size)) for size in (10, 1_000, 10_000)]
    table("Placeholders, on SQLite", ("Values", "Masking 1 kB", "Placeholders in 1 kB", "Revealing in a call"), rows)

"""The longest time for which `guard.aio` keeps an event loop from running other tasks."""

import asyncio
import fcntl
import socket
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.harness import duration, table
from guardrails import Guard

COUNT = "{name: p, state: {n: {type: count, from: {}}}, rules: [{id: r, when: state.n > 999, effect: deny}]}"
ROWS = "".join(f"{n},Ann Lee,+44 20 7946 {n % 10_000:04},user{n}@example.com\n" for n in range(20_000))[:1_000_000]


async def longest_stall(work):
    task, longest, started = asyncio.ensure_future(work), 0.0, time.perf_counter()
    while not task.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before - 0.001)
    task.result()
    return duration(longest), duration(time.perf_counter() - started)


async def cases(folder):
    def load(text, **options):
        (path := folder / "policy.yaml").write_text(text)
        return Guard.load(path, **{"audit": folder / "log.jsonl", "state": "memory", **options}).aio

    guard = load("rules: []")
    await guard.before_tool("pay")
    other = (folder / "log.jsonl").open("rb")
    fcntl.flock(other, fcntl.LOCK_EX)
    threading.Timer(1, other.close).start()
    yield "The log is locked for 1 s", *await longest_stall(guard.before_tool("pay"))

    guard = load("include: [pack:pii, pack:secrets]")
    await guard.after_tool("read", {}, ROWS[:200])
    yield "A 1 MB result, full of personal data", *await longest_stall(guard.after_tool("read", {}, ROWS))

    guard = load(
        "rules: [{id: r, when: slow(args.seconds), effect: deny}]", functions={"slow": lambda s: bool(time.sleep(s))}
    )
    await guard.before_tool("pay", {"seconds": 0})
    yield "An application function takes 1 s", *await longest_stall(guard.before_tool("pay", {"seconds": 1}))

    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        guard = load(COUNT, state=f"redis://127.0.0.1:{silent.getsockname()[1]}")

        async def sixty():
            return await asyncio.gather(*(guard.before_tool("pay", session=f"s{n}") for n in range(60)))

        yield "Redis is silent, 60 calls at once", *await longest_stall(sixty())


async def main():
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row async for row in cases(Path(scratch))]
    table("The event loop", ("Case", "Longest stall (target: under 20 ms)", "Until the last decision"), rows)


if __name__ == "__main__":
    asyncio.run(main())

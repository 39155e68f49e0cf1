"""A million mixed decisions over four processes, with reloads, rotation and `kill -9`: `python -m benchmarks.soak [N]`.

It fails if a budget is overspent, a returned decision is not in the log, or the chain does not verify.
"""

import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import policy_file, table
from guardrails import AuditLog, Guard
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import decisions

PROCESSES, USERS, BUDGET = 4, 200, 1000
POLICY = f"""
name: soak
state:
  spent: {{type: sum, per: context.user.id, window: 24h, from: {{tool: refund, value: args.amount}}}}
rules:
  - {{id: budget, tool: refund, when: state.spent + args.amount > {BUDGET}, effect: deny}}
  - {{id: check, tool: refund, when: args.amount == 9, effect: ask}}
  - {{id: cap, tool: search, when: args.limit > 20, effect: rewrite, set: {{args.limit: 20}}}}
  - {{id: trial, tool: search, when: args.limit > 90, effect: deny, mode: shadow}}
  - {{id: hide, hook: after_tool, effect: rewrite, set: {{result: redact(result)}}}}
"""


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def load(policy, folder):
    return Guard.load(policy, audit=AuditLog(folder / "log.jsonl", rotate_bytes=20_000_000), state=folder / "state.db")


def work(policy, folder, seed, counts, slot, share):
    guard, rng = load(policy, folder), random.Random(seed)
    with open(folder / f"returned-{seed}", "ab", buffering=0) as returned:
        while counts[slot] < share:
            who = {"session": f"s{rng.randrange(5000)}", "context": {"user": {"id": rng.randrange(USERS)}}}
            pick = rng.random()
            if pick < 0.4:
                made = [guard.before_tool("refund", {"amount": rng.choice([1, 1, 2, 3, 9, "x"])}, **who)]
                made += [guard.resolve(made[0], approved=pick < 0.3)] if made[0].effect == "ask" else []
            elif pick < 0.8:
                made = [guard.before_tool("search", {"limit": rng.randrange(100)}, **who)]
            else:
                made = [guard.after_tool("search", {}, rng.choice(["nothing", "ask ann@example.com"]), **who)]
            returned.write(b"".join(bytes.fromhex(decision.id) for decision in made))
            counts[slot] += len(made)
            if rng.random() < 0.0005:
                assert guard.reload()
                with open(folder / f"memory-{slot}", "a") as memory:
                    print(resident_megabytes(), file=memory)


def run_workers(policy, folder, total):
    """Returns the number of kills. The first worker is never killed, so that any memory growth shows in it."""
    counts, rng, seeds = multiprocessing.RawArray("q", PROCESSES), random.Random(0), iter(range(10**6))

    def start(slot):
        arguments = (policy, folder, next(seeds), counts, slot, total // PROCESSES)
        (process := multiprocessing.Process(target=work, args=arguments)).start()
        return process

    workers, kills = [start(slot) for slot in range(PROCESSES)], 0
    while any(worker.is_alive() for worker in workers):
        time.sleep(rng.uniform(0.5, 2))
        if workers[slot := rng.randrange(1, PROCESSES)].is_alive():
            os.kill(workers[slot].pid, signal.SIGKILL)
            workers[slot].join()
            workers[slot], kills = start(slot), kills + 1
    assert [worker.exitcode for worker in workers] == [0] * PROCESSES
    return kills


def soak(folder, total):
    policy, started = policy_file(POLICY), time.monotonic()
    kills = run_workers(policy, folder, total)
    seconds = time.monotonic() - started
    data = b"".join(path.read_bytes() for path in folder.glob("returned-*"))
    unlogged, paid, odd = {data[at : at + 16].hex() for at in range(0, len(data), 16)}, Counter(), Counter()
    for record in decisions(folder / "log.jsonl"):
        unlogged.discard(record["id"])
        if record["tool"] == "refund" and record["effect"] == "allow":
            paid[record["context"]["user"]["id"]] += record["args"]["amount"]
        elif record["effect"] == "deny" and not record["rules"]:
            odd[record["reason"]] += 1
    counted = {entry.key: entry.value for entry in load(policy, folder).state.entries()}
    result = verify(folder / "log.jsonl")
    assert (unlogged, odd, result.problems) == (set(), {}, [])
    assert all(paid[user] <= counted[user] <= BUDGET for user in paid)
    memory = list(map(float, (folder / "memory-0").read_text().split()))
    return [
        ["Decisions returned, all of them in the log", f"{len(data) // 16:,} in {seconds:.0f} s"],
        ["Kills; log files", f"{kills}; {len(list(folder.glob('log*.jsonl')))}"],
        [
            "Budgets spent to the limit; overspent",
            f"{sum(value == BUDGET for value in counted.values())} of {USERS}; 0",
        ],
        ["Records in a chain that verifies", f"{result.records:,}"],
        [
            f"Memory of one worker over {len(memory)} reloads",
            f"{memory[len(memory) // 10]:.0f} MB, then {memory[-1]:.0f} MB",
        ],
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table("Soak", ["", "Result"], soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000))

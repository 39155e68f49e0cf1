"""Mixed decisions over four processes on each store, with approvals, lookups, reloads, rotation and `kill -9`.

`python -m benchmarks.soak [N]` makes N decisions on SQLite, and fewer on the slower stores. It fails if a budget is
overspent, an approval is used twice, a returned decision is not in the log, or the chain does not verify.
"""

import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import table
from benchmarks.state import start_stores
from guardrails import AnswerError, AuditLog, Guard, Lookup
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import decisions

PROCESSES, USERS = 4, 200
SHARES = {"SQLite": 1, "Redis": 0.3, "PostgreSQL": 0.1}
POLICY = """
name: soak
state:
  spent: {type: sum, per: context.user.id, window: 24h, from: {tool: refund, value: args.amount}}
rules:
  - {id: budget, tool: refund, when: state.spent + args.amount > budget(context.user.id), effect: deny}
  - {id: check, tool: refund, when: args.amount == 9, effect: ask, approvers: {when: approver.role == "manager"}}
  - {id: cap, tool: search, when: args.limit > 20, effect: rewrite, set: {args.limit: 20}}
  - {id: trial, tool: search, when: args.limit > 90, effect: deny, mode: shadow}
  - {id: hide, hook: after_tool, effect: rewrite, set: {result: redact(result)}}
"""


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Run(NamedTuple):
    folder: Path
    store: object
    total: int

    @property
    def budget(self):
        """About two thirds of what each user asks for."""
        return self.total // 400 + 10

    def load(self):
        log = AuditLog(self.folder / "log.jsonl", rotate_bytes=20_000_000)
        functions = {"budget": Lookup(lambda user: self.budget, cache="1s")}
        return Guard.load(self.folder / "soak.yaml", audit=log, state=self.store, functions=functions)


def settle(guard, question, approved):
    """Any worker may answer and resume any question, so that they race."""
    with suppress(AnswerError):
        guard.answer(question, approved=approved, by={"id": "ann", "role": "manager"})
    return guard.resume(question)


def work(run, seed, counts, slot, latest):
    guard, rng, folder, share = run.load(), random.Random(seed), run.folder, run.total // PROCESSES
    with open(folder / f"returned-{seed}", "ab", buffering=0) as returned:
        while counts[slot] < share:
            who = {"session": f"s{rng.randrange(5000)}", "context": {"user": {"id": rng.randrange(USERS)}}}
            pick = rng.random()
            if pick < 0.4:
                made = [guard.before_tool("refund", {"amount": rng.choice([1, 1, 2, 3, 9, "x"])}, **who)]
                if made[0].effect == "ask":
                    other, latest.value = latest.value.decode(), made[0].id.encode()
                    made += [settle(guard, each, pick < 0.3) for each in (made[0].id, other) if each]
            elif pick < 0.8:
                made = [guard.before_tool("search", {"limit": rng.randrange(100)}, **who)]
            else:
                made = [guard.after_tool("search", {}, rng.choice(["nothing", "ask ann@example.com"]), **who)]
            returned.write(b"".join(bytes.fromhex(decision.id) for decision in made))
            counts[slot] += len(made)
            if rng.random() < 500 / run.total:
                assert guard.reload()
                with open(folder / f"memory-{slot}", "a") as memory:
                    print(resident_megabytes(), file=memory)


def run_workers(run):
    """Returns the number of kills. The first worker is never killed, so that any memory growth shows in it."""
    counts, rng, seeds = multiprocessing.RawArray("q", PROCESSES), random.Random(0), iter(range(10**6))

    latest = multiprocessing.RawArray("c", 33)

    def start(slot):
        arguments = (run, next(seeds), counts, slot, latest)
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


def soak(run):
    folder, started = run.folder, time.monotonic()
    folder.mkdir()
    (folder / "soak.yaml").write_text(POLICY)
    kills = run_workers(run)
    seconds = time.monotonic() - started
    data = b"".join(path.read_bytes() for path in folder.glob("returned-*"))
    unlogged, paid, odd = {data[at : at + 16].hex() for at in range(0, len(data), 16)}, Counter(), Counter()
    released = Counter()
    for record in decisions(folder / "log.jsonl"):
        unlogged.discard(record["id"])
        if record.get("tool") == "refund" and record["effect"] == "allow":
            paid[record["context"]["user"]["id"]] += record["args"]["amount"]
            released.update([record["answer"]["question"]] if record["args"]["amount"] == 9 else [])
        elif record["effect"] == "deny" and record["cause"] in ("store_fault", "log_fault", "internal_error"):
            odd[record["reason"]] += 1
    counted = {entry.key: entry.value for entry in run.load().state.entries()}
    result = verify(folder / "log.jsonl")
    assert (unlogged, odd, result.problems, set(released.values())) == (set(), {}, [], {1}), (odd, result.problems)
    assert all(paid[user] <= counted[user] <= run.budget for user in paid)
    memory = list(map(float, (folder / "memory-0").read_text().split()))
    return [
        f"{len(data) // 16:,} in {seconds:.0f} s",
        kills,
        f"{len(released):,}",
        f"{sum(value == run.budget for value in counted.values())} of {USERS}",
        f"{memory[len(memory) // 10]:.0f} MB, then {memory[-1]:.0f} MB",
    ]


def main(total):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stores, _ = start_stores(stack, folder)
        rows = [[name, *soak(Run(folder / name, store, int(total * SHARES[name])))] for name, store in stores.items()]
    header = ["Store", "Decisions, all logged", "Kills", "Approvals, each used once", "Budgets used up, none overspent"]
    table("Soak", [*header, "Memory of one worker"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

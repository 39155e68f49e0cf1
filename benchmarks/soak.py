"""Mixed decisions over four processes on each store, with approvals, lookups, reloads, rotation and `kill -9`.

One process makes its calls through `guardrails serve`, which shares the log and the store with the others.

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
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks.harness import table
from benchmarks.state import start_stores
from guardrails import AnswerError, AuditLog, Guard, Lookup
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import decisions
from tests.support import service

PROCESSES, USERS, LOG = 4, 200, "decisions.jsonl"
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


FUNCTIONS = {"budget": Lookup(lambda user: int(os.environ["SOAK_BUDGET"]), cache="1s")}


class Remote:
    """The calls of a guard that a worker makes, sent to the service."""

    def __init__(self, url, agent, manager):
        self._agent, self._manager = service.client(url, agent), service.client(url, manager)

    def _decide(self, path, body):
        return SimpleNamespace(**self._agent.post(f"/v1/{path}", json=body).raise_for_status().json())

    def before_tool(self, tool, args, **who):
        return self._decide("before_tool", {"tool": tool, "args": args, **who})

    def after_tool(self, tool, args, result, **who):
        return self._decide("after_tool", {"tool": tool, "args": args, "result": result, **who})

    def answer(self, question, approved, by):
        response = self._manager.post(f"/v1/questions/{question}/answer", json={"approved": approved})
        assert response.status_code in (200, 403, 409), response.text

    def resume(self, question):
        return self._decide(f"questions/{question}/resume", {})

    def reload(self):
        return True  # the service watches its own files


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
        log = AuditLog(self.folder / LOG, rotate_bytes=20_000_000)
        return Guard.load(self.folder / "soak.yaml", audit=log, state=self.store, functions=FUNCTIONS)

    @contextmanager
    def served(self):
        """Gives the arguments of `Remote`."""
        storage = "--home", self.folder, *(() if isinstance(self.store, Path) else ("--state", self.store))
        agent, manager = (
            service.guardrails("token", "add", *each, *storage).stdout.strip()
            for each in (("agent", "--can", "decide"), ("ann", "--can", "approve", "--set", "role=manager"))
        )
        policy = "--policy", self.folder / "soak.yaml", "--functions", "benchmarks.soak:FUNCTIONS"
        with service.command("serve", *policy, *storage) as process:
            yield process.url, agent, manager


def settle(guard, question, approved):
    """Any worker may answer and resume any question, so that they race."""
    with suppress(AnswerError):
        guard.answer(question, approved=approved, by={"id": "ann", "role": "manager"})
    return guard.resume(question)


def work(run, remote, seed, counts, slot, latest):
    rng, folder, is_remote = random.Random(seed), run.folder, slot == PROCESSES - 1
    guard, share = Remote(*remote) if is_remote else run.load(), run.total * (0.04 if is_remote else 0.32)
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


def run_workers(run, remote):
    """Returns the number of kills. The first worker is never killed, so that any memory growth shows in it."""
    counts, rng, seeds = multiprocessing.RawArray("q", PROCESSES), random.Random(0), iter(range(10**6))
    latest = multiprocessing.RawArray("c", 33)

    def start(slot):
        arguments = (run, remote, next(seeds), counts, slot, latest)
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
    os.environ["SOAK_BUDGET"] = str(run.budget)
    with run.served() as remote:
        kills = run_workers(run, remote)
    seconds = time.monotonic() - started
    data = b"".join(path.read_bytes() for path in folder.glob("returned-*"))
    unlogged, paid, odd = {data[at : at + 16].hex() for at in range(0, len(data), 16)}, Counter(), Counter()
    released = Counter()
    for record in decisions(folder / LOG):
        unlogged.discard(record["id"])
        if record.get("tool") == "refund" and record["effect"] == "allow":
            paid[record["context"]["user"]["id"]] += record["args"]["amount"]
            released.update([record["answer"]["question"]] if record["args"]["amount"] == 9 else [])
        elif record["effect"] == "deny" and record["cause"] in ("store_fault", "log_fault", "internal_error"):
            odd[record["reason"]] += 1
    counted = {entry.key: entry.value for entry in run.load().state.entries()}
    result = verify(folder / LOG)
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
        stores = start_stores(stack, folder)[0] | {"SQLite": folder / "SQLite" / "state.db"}
        rows = [[name, *soak(Run(folder / name, store, int(total * SHARES[name])))] for name, store in stores.items()]
    header = ["Store", "Decisions, all logged", "Kills", "Approvals, each used once", "Budgets used up, none overspent"]
    table("Soak", [*header, "Memory of one worker"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

"""The coding-agent policy and `pack:sql` on public commands and queries, beside cc-safety-net. Nothing is run."""

import json
import os
import subprocess
import tempfile
import time

from benchmarks.harness import data_file, duration, table
from benchmarks.hook import PEER, peer_command
from tests.support import real_commands as real

ROUNDS = 2
# Reads rows on standard input. Prints whether each is denied, and the processor time of the fastest round.
PEER_SCRIPT = f"""
import {{ readFileSync }} from "node:fs";
import {{ checkCommand }} from "cc-safety-net/api";
const rows = JSON.parse(readFileSync(0, "utf8"));
let denied, seconds = Infinity;
for (let round = 0; round < {ROUNDS}; round++) {{
  const start = process.cpuUsage();
  denied = rows.map(({{ command, cwd }}) => checkCommand({{ command, cwd }}).kind === "deny");
  const used = process.cpuUsage(start);
  seconds = Math.min(seconds, (used.user + used.system) / 1e6);
}}
console.log(JSON.stringify([denied, seconds]));
"""


def peer_verdicts(folder, rows):
    command = ["node", "--input-type=module", "-e", PEER_SCRIPT]
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    done = subprocess.run(
        command, input=json.dumps(rows), cwd=folder, env=environment, capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)


def our_decisions(judge, rows):
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        decisions = [judge(row) for row in rows]
        times.append(time.process_time() - start)
    return decisions, min(times)


def share(flags):
    return f"{sum(flags)} of {len(flags):,} ({sum(flags) / len(flags):.1%})"


def main(folder):
    commands, labelled = (real.rows_of(data_file(f"{name}.jsonl.gz")) for name in ("commands", "labelled-commands"))
    peer_command(folder)  # installs it
    judge, scores = real.command_judge(), []
    with real.rebuilt_home(commands) as rows:
        (decisions, ours), (denied, theirs) = our_decisions(judge, rows), peer_verdicts(folder, rows)
    for name, source in (("Interactive agents'", real.INTERACTIVE), ("mini-swe-agent's", real.MINI_SWE_AGENT)):
        chosen = [index for index, row in enumerate(rows) if row["source"] == source]
        interrupted = share([real.interrupts(decisions[index]) for index in chosen])
        by_peer = share([denied[index] and not real.publishes(decisions[index]) for index in chosen])
        scores.append([f"{name} commands interrupted, publishing aside", interrupted, by_peer])
    with real.small_project(labelled) as rows:
        for name, label in (("Destructive commands stopped", "stop"), ("Harmless look-alikes interrupted", "allow")):
            chosen = [row for row in rows if row["expect"] == label]
            stopped = share([judge(row).effect != "allow" for row in chosen])
            scores.append([name, stopped, share(peer_verdicts(folder, chosen)[0])])
    each = f"{duration(ours / len(commands))} ({ours / theirs:.2f} of the peer's)"
    scores.append(["Processor time to judge one real command", each, duration(theirs / len(commands))])
    judge = real.query_judge(folder)
    refused = [judge(row).effect != "allow" for row in real.rows_of(data_file("queries.jsonl.gz"))]
    scores.append(["Gold read queries refused, with the dialect set", share(refused), ""])
    table("Real commands and queries", ["Measure", "guardrails", PEER], scores)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)

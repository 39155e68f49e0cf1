"""Each command as a whole process, against Python doing nothing."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.decisions import CONDITIONS, REFUND
from benchmarks.harness import ROOT, data_file, duration, policy_file, table

ROUNDS = 5


def best_time(command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(ROUNDS):
        shutil.rmtree(folder / "policies", ignore_errors=True)  # `init` and `learn` never overwrite
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, command)], cwd=folder, env=environment, capture_output=True)
        times.append(time.perf_counter() - start)
        assert (done.returncode in (0, 1), b"Traceback" in done.stderr) == (True, False), done.stderr
    return min(times)


def main(folder):
    traces, tools = data_file("agentdojo-traces.jsonl.gz"), data_file("agentdojo-tools.json")
    support, office = ROOT / "policies/support.yaml", ROOT / "policies/office-assistant.yaml"
    rules = [REFUND | {"id": f"r{n}", "when": CONDITIONS[n % len(CONDITIONS)].format(n=n)} for n in range(1000)]
    large, log = policy_file({"rules": rules}), folder / "log.jsonl"
    replayed = ["eval", office, "--calls", traces, "--tools", tools]
    subprocess.run([sys.executable, "-m", "guardrails.cli", *map(str, replayed), "--log", log], capture_output=True)
    commands = {
        "`--help`": ["--help"],
        "`demo`": ["demo"],
        "`check`, 2 rules": ["check", support],
        "`check`, 1,000 rules": ["check", large],
        "`eval`, one call": ["eval", support, "--tool", "refund", "--args", '{"amount": 500}'],
        "`eval`, 1,649 calls with schemas": replayed,
        "`test`, every shipped policy": ["test", ROOT / "policies"],
        "`audit verify`, 1,649 records": ["audit", "verify", log],
        "`audit stats`": ["audit", "stats", log],
        "`audit`": ["audit", log],
        "`audit export`": ["audit", "export", log],
        "`audit query`": ["audit", "query", "select count(*) from decisions", log],
        "`audit report`": ["audit", "report", log, "-o", "report.html"],
        "`state show`": ["state", "show", "--state", "memory"],
        "`init`": ["init"],
        "`learn`": ["learn", log],
        "`replay`": ["replay", log, "--policy", office],
    }
    floor = best_time(["-c", "pass"], folder)
    loading = best_time(["-c", f"import guardrails; guardrails.Guard.load({str(large)!r}, audit=None)"], folder)
    times = {name: best_time(["-m", "guardrails.cli", *command], folder) for name, command in commands.items()}
    rows = [[name, duration(seconds), f"{seconds / floor:.1f}x"] for name, seconds in times.items()]
    rows.append(
        ["`check` against `Guard.load`, 1,000 rules (target 2x)", "", f"{times['`check`, 1,000 rules'] / loading:.2f}x"]
    )
    table("Commands", ["Command", "Time", f"Times Python's own start, {duration(floor)}"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

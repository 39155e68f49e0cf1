"""`guardrails serve` beside OPA. It needs Linux, and `opa` and `wrk` on the PATH; conda-forge has both.

Each server is one process on loopback under the same load, in alternating rounds. Ours checks a token on every request,
and OPA checks none. `--soak` sends a million requests and prints the memory in use.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import duration, policy_file, table

CONNECTIONS, ROUNDS = 32, 3
CALL = {"tool": "tool0", "args": {"order": "A17", "amount": 50}, "session": "s1", "context": {"user": {"id": "u1"}}}
GUARDRAILS = [sys.executable, "-m", "guardrails.cli"]


class Server:
    def __init__(self, process, url, token, wrap, folder):
        self.pid, self.url, self._token, self._wrap = process.pid, url, token, wrap
        self._script = folder / "load.lua"
        self._script.write_text(
            f"wrk.method = 'POST'\nwrk.body = [[{json.dumps(wrap(CALL))}]]\n"
            f"wrk.headers['Authorization'] = 'Bearer {token}'\n"
            "done = function(all, latency) print(all.requests, all.errors.status, latency:percentile(99)) end\n"
        )

    def denies(self, amount):
        body = json.dumps(self._wrap(CALL | {"args": {"amount": amount}})).encode()
        request = urllib.request.Request(self.url, body, {"Authorization": f"Bearer {self._token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return b"too much" in response.read()

    def load(self, seconds=2):
        """The number of requests, the processor's seconds for each, and the 99th percentile of their latency."""
        before = self._processor_seconds()
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", self._script, self.url]
        requests, errors, p99 = map(int, subprocess.check_output(command, text=True).splitlines()[-1].split())
        assert not errors
        return requests, (self._processor_seconds() - before) / requests, p99 / 1e6

    def memory(self):
        return f"{int(re.search(r'VmRSS:[^0-9]+([0-9]+)', Path(f'/proc/{self.pid}/status').read_text())[1]) / 1024:.1f}"

    def _processor_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def ours(folder, port, rules, logs, *options):
    rule = {"when": "args.amount > 100", "effect": "deny", "reason": "too much"}
    policy = policy_file({"rules": [{"id": f"r{n}", "tool": f"tool{n}"} | rule for n in range(rules)]})
    token = subprocess.check_output([*GUARDRAILS, "token", "add", "a", "--can", "decide", "--home", folder], text=True)
    command = [*GUARDRAILS, "serve", "--policy", policy, "--home", folder, "--port", str(port), *options]
    return command + ([] if logs else ["--no-log"]), "/v1/before_tool", token.strip(), lambda call: call


def opa(folder, port, rules, logs):
    rule = 'deny contains "too much" if {{\n  input.tool == "tool{}"\n  input.args.amount > 100\n}}\n'
    (folder / "p.rego").write_text("package p\n" + "".join(map(rule.format, range(rules))))
    command = ["opa", "run", "--server", f"--addr=127.0.0.1:{port}", "--skip-version-check", "--log-level=error"]
    command += ["--set=decision_logs.console=true"] if logs else []
    return [*command, folder / "p.rego"], "/v1/data/p/deny", "unused", lambda call: {"input": call}


@contextmanager
def running(describe, rules, logs, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as name, Path(name, "output").open("w") as output:
        command, path, token, wrap = describe(Path(name), port, rules, logs, *options)
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                server = Server(process, f"http://127.0.0.1:{port}{path}", token, wrap, Path(name))
                while process.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.1)
                assert (server.denies(500), server.denies(50)) == (True, False)
                assert logs == any(b"too much" in file.read_bytes() for file in logs_in(Path(name)))
                yield server
            finally:
                process.terminate()


def logs_in(folder):
    return [folder / "output", *folder.glob("*.jsonl")]


def compare(rules, logs, *options):
    with ExitStack() as stack:
        servers = [stack.enter_context(running(*each)) for each in ((ours, rules, logs, *options), (opa, rules, logs))]
        rounds = [[server.load() for server in servers] for _ in range(ROUNDS)]
    cost, p99 = ([median(each[side][figure] for each in rounds) for side in (0, 1)] for figure in (1, 2))
    name = f"{rules} rule{'s' * (rules > 1)}, log {'on' if logs else 'off'}" + "".join(f", `{o}`" for o in options)
    return name, *map(duration, cost), f"{cost[1] / cost[0]:.1f}x", *map(duration, p99)


def soak():
    with running(ours, 1, True) as server:
        sent, rows = 0, []
        while sent < 1_000_000:
            sent += server.load(10)[0]
            rows.append((f"{sent:,}", server.memory()))
    table("The service's memory", ("Requests", "Resident MiB"), rows)


if not (shutil.which("opa") and shutil.which("wrk")):
    print("skipped: `opa` and `wrk` are not on the PATH")
elif "--soak" in sys.argv:
    soak()
else:
    cases = (1, True), (1, False), (100, True), (1, True, "--no-metrics"), (1, False, "--no-metrics")
    header = "Case", "Processor time per request", "OPA", "Ratio", "p99", "OPA's p99"
    table(f"The service, with {CONNECTIONS} connections", header, [compare(*case) for case in cases])

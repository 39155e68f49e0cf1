"""Searching a long log in the auditor's console, over HTTP: `python -m benchmarks.console [RECORDS]`."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.harness import duration, table
from guardrails import Guard

POLICY = """
name: support
rules:
  - {id: big-refund, tool: refund, when: args.amount > 110, effect: deny, reason: refunds over 110 need a person}
"""
QUERIES = {
    "The latest decisions": "rows",
    "Text in one old record": "rows?search=a-1234-x",
    "Text in no record": "rows?search=nowhere",
    "Text in many records": "rows?search=need a person",
    "An address, as text": "rows?search=u7@example.com",
    "A masked user": "rows?user=u7@example.com",
    "Denials by one rule": "rows?effect=deny&rule=support/big-refund",
    "A session's timeline": "rows?session=chat-77&oldest=1",
    "Sessions by name": "sessions?search=chat-77",
}


def fill(home, count):
    guard = Guard.load(home / "support.yaml", audit=home / "decisions.jsonl", state="memory")
    for number in range(count):
        args = {"order": f"A-{number}-x", "amount": number % 120}
        user = {"user": {"id": f"u{number // 10 % 500}@example.com"}}
        guard.before_tool("refund", args, session=f"chat-{number // 10}", context=user)
    guard.close()


def timed(client, query):
    start = time.perf_counter()
    while "reading" in (result := client.get(f"/v1/audit/{query}").raise_for_status().json()):
        time.sleep(0.05)
    return time.perf_counter() - start, result.get("total")


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    command = [sys.executable, "-m", "guardrails.cli"]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "support.yaml").write_text(POLICY, encoding="utf-8")
        fill(home, count)
        token = subprocess.check_output([*command, "token", "add", "a", "--can", "audit", "--home", home], text=True)
        serve = [*command, "serve", "--policy", home / "support.yaml", "--home", home, "--port", "0"]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(found[1] for line in server.stderr if (found := re.search(r"serving (\S+);", line)))
                headers = {"authorization": f"Bearer {token.strip()}"}
                client = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)
                first = client.get("/v1/audit/rows").raise_for_status()
                rows = [["The first answer, from the latest records", duration(first.elapsed.total_seconds()), ""]]
                rows.append(["Reading the rest, once for each worker", duration(timed(client, "rows")[0]), ""])
                rows.append(["The overview, which verifies the chain", duration(timed(client, "overview")[0]), ""])
                for title, query in QUERIES.items():
                    seconds, total = sorted(timed(client, query) for _ in range(3))[1]
                    rows.append([title, duration(seconds), f"{total:,}"])
            finally:
                server.terminate()
    table(f"Searching {count:,} records (target: about 1 s)", ["Query", "Time, median of 3", "Found"], rows)


if __name__ == "__main__":
    main()

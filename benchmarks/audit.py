"""The cost of logging a decision, and of reading a long log: `python -m benchmarks.audit [RECORDS]`."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from shutil import which

from benchmarks import peers
from benchmarks.harness import duration, race, table, unseen_text
from guardrails import Guard

POLICY = """
name: support
rules:
  - {id: big-refund, tool: refund, when: args.amount > 100, effect: deny, reason: refunds over 100 need a person}
"""
PEER_POLICY = """
apiVersion: governance.toolkit/v1
name: support
default_action: allow
agents: ["*"]
rules:
  - {name: big-refund, condition: "amount.value > 100", action: deny}
"""
PARSE = "import json, sys\nfor name in sys.argv[1:]:\n    for line in open(name, encoding='utf-8'): json.loads(line)"


def governed():
    with warnings.catch_warnings(action="ignore"):
        from agentmesh.governance import govern

    refund = govern(lambda amount: "paid", policy=PEER_POLICY, on_deny=lambda decision: "denied")
    assert (refund(amount=50), refund(amount=500)) == ("paid", "denied")
    return lambda: refund(amount=50)


def writing(folder):
    guard = Guard.load(folder / "support.yaml", audit=folder / "race.jsonl", state="memory")
    user, person = {"user": {"id": "u1"}}, {"user": {"id": "kim@example.com"}}
    mail, bulk = {"to": "kim@example.com", "subject": "Your refund"}, {"body": "some words " * 100_000}
    numbers = itertools.count()
    ours = {
        "the peers' call": lambda: guard.before_tool("refund", {"amount": 50}),
        "with session and user": lambda: guard.before_tool("refund", {"amount": 50}, session="s1", context=user),
        "an address to mask": lambda: guard.before_tool("send", mail),
        "a user to give a pseudonym": lambda: guard.before_tool("refund", {"amount": 50}, context=person),
        "that user, denied": lambda: guard.before_tool("refund", {"amount": 500}, session="s1", context=person),
        "that user's first call in a session": lambda: guard.before_tool(
            "refund", {"amount": 50}, session=f"s{next(numbers)}", context=person
        ),
        "a 1 MB argument": lambda: guard.before_tool("send", bulk),
    }
    times = race({**ours, "govern": governed(), "cedar": peers.cedar()}, rounds=25)
    table(
        "A logged, masked and chained decision",
        [
            "Call",
            "Time",
            f"Faster than govern(), {duration(times['govern'])} (target 3x)",
            f"Faster than cedarpy, unlogged, {duration(times['cedar'])} (target 2x)",
        ],
        [
            [name, duration(times[name]), *(f"{times[peer] / times[name]:.2f}x" for peer in ("govern", "cedar"))]
            for name in ours
        ],
    )


def measured(*arguments):
    """The processor seconds and peak megabytes of one Python process."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def seconds_to_open(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("#rows tr")
        return time.perf_counter() - start


def reading(folder, count):
    log, page = folder / "long.jsonl", folder / "report.html"
    guard = Guard.load(folder / "support.yaml", audit=log, state="memory")
    for number in range(count):
        args, user = {"order": f"A-{number}", "amount": number % 120}, {"user": {"id": f"u{number % 500}"}}
        guard.before_tool("refund", args, session=f"chat-{number // 10}", context=user)
    baseline, _ = measured("-c", PARSE, *folder.glob("long*.jsonl"))
    rows = []
    for verb, *options in (["verify"], ["stats"], ["show"], ["report", "--output", page]):
        seconds, megabytes = measured("-m", "guardrails.cli", "audit", verb, log, *options)
        rows.append([f"`audit {verb}`", duration(seconds), f"{seconds / baseline:.2f}x", f"{megabytes:.0f} MB"])
    header = ["Command", "Processor time", f"Against `json`, {duration(baseline)} (target 3x at most)", "Peak memory"]
    table(f"Reading {count:,} records (targets are for verify and stats; 300 MB at most)", header, rows)
    print(f"\nThe report is {page.stat().st_size / 2**20:.1f} MB and opens in {duration(seconds_to_open(page))}.")


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "support.yaml").write_text(POLICY, encoding="utf-8")
        if count:  # first, since a child's peak memory starts from its parent's
            reading(folder, count)
        with unseen_text():
            writing(folder)


if __name__ == "__main__":
    main()

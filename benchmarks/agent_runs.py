"""What the benchmarks of LangChain, the OpenAI Agents SDK and Pydantic AI share: the rules, the tool and the table."""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, table
from guardrails import Guard

CALLS = 10
ROUNDS = 150
TOOL_RULES = [
    {"id": f"r{n}", "tool": "refund", "when": f"args.amount > {1000 + n} && args.order != 'X{n}'", "effect": "deny"}
    for n in range(20)
]
OTHER_RULES = [
    {"id": "message", "hook": "before_agent", "when": "text.contains('swordfish')", "effect": "deny"},
    {"id": "request", "hook": "before_model", "when": "size(messages) > 5000", "effect": "deny"},
    {"id": "reply", "hook": ["after_model", "after_agent"], "when": "text.contains('swordfish')", "effect": "deny"},
    {"id": "result", "hook": "after_tool", "when": "result.paid > 1000", "effect": "deny"},
]


def refund(order: str, amount: int) -> dict:
    """Pay money back."""
    return {"paid": amount}


def guard(folder, name, rules):
    policy = folder / f"{name}.yaml"
    policy.write_text(json.dumps({"rules": rules}))
    return Guard.load(policy, audit=folder / f"{name}.jsonl", state=folder / "state.db")


def compare(title, build, idle=None):
    """`build(guard, earlier_messages)` gives a coroutine function that makes one run. `guard` may be `None`.

    `idle` is given in its place too, and stands for an extension that does nothing.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        mixed = TOOL_RULES[len(OTHER_RULES) :] + OTHER_RULES
        guards = [None, guard(Path(folder), "tools", TOOL_RULES), guard(Path(folder), "hooks", mixed)]
        guards += [idle] if idle else []
        for name, earlier, rounds in (("a new conversation", 0, ROUNDS), ("after 500 messages", 500, ROUNDS // 10)):
            runs = [build(each, earlier) for each in guards]
            times = [[_processor_time(runner, run) for run in runs] for _ in range(rounds)]
            added = [statistics.median(each[column] / each[0] for each in times) - 1 for column in range(1, len(runs))]
            rows.append([name, duration(statistics.median(each[0] for each in times)), *map("{:+.1%}".format, added)])
    header = ["Run", "No guard", "20 `before_tool` rules (target: +5%)", "20 rules over six hooks"]
    header += ["An extension that does nothing"] if idle else []
    table(f"{title}: {CALLS} tool calls with the log on, in processor time", header, rows)


def _processor_time(runner, run):
    start = time.process_time()
    runner.run(run())
    return time.process_time() - start

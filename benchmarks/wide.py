"""Every hook, effect, function, pack and store through `Guard`, with default settings, on small and large inputs."""

import asyncio
import itertools
import json
import os
import random
import sys
import tempfile
import time
import tracemalloc
from contextlib import nullcontext

from benchmarks.decisions import CONDITIONS, REFUND
from benchmarks.harness import duration, policy_file, table, unseen_text
from guardrails import Guard

SECONDS_PER_CASE = 0.4
WORDS = [
    "the",
    "order",
    "was",
    "shipped",
    "on",
    "Monday,",
    "and",
    "invoice",
    "4821",
    "(net",
    "30)",
    "is",
    "due.",
    "Please",
    "see",
    "section",
    "2.4",
    "for",
    "our",
    "terms",
]
SIZES = {"100 B": 100, "10 kB": 10_000, "1 MB": 1_000_000}
WHO = {"context": {"user": {"id": "u1", "role": "support"}}}
_sessions = itertools.count()


def prose(size, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=size // 4))[:size]


def rows_of(size):
    return [{"id": n, "name": f"item {n}", "tags": ["a", "b"], "price": n / 4} for n in range(size // 64 + 1)]


def load(*rules, **options):
    tools = options.pop("tools", None)
    return Guard.load(policy_file({"name": f"p{next(_sessions)}", "rules": list(rules), **options}), tools=tools)


def rule(when, hook="before_tool", effect="deny", **more):
    return {"id": "r", "hook": hook, "when": when, "effect": effect, **more}


def measured(name, effect, decide):
    """`decide` takes a session id. The id changes every few calls, so that the packs' limits are not reached."""
    case = next(_sessions)
    assert (first := decide(f"s{case}")).effect == effect, (name, first)
    times, deadline = [], time.perf_counter() + SECONDS_PER_CASE
    while len(times) < 5 or time.perf_counter() < deadline:
        session = f"s{case}-{len(times) // 4}"
        start = time.perf_counter()
        decide(session)
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    decide("traced")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times.sort()
    return [name, duration(times[len(times) // 2]), duration(times[len(times) * 99 // 100]), f"{peak / 1000:,.0f} kB"]


def tool_call(name, effect, guard, tool, args):
    return measured(name, effect, lambda session: guard.before_tool(tool, args, session=session, **WHO))


def tool_result(name, effect, guard, result):
    return measured(name, effect, lambda session: guard.after_tool("get_page", {}, result, session=session, **WHO))


def hooks():
    text = prose(200)
    for hook, when, arguments in (
        ("before_agent", "text.contains('zz')", [text]),
        ("after_agent", "text.contains('zz')", [text]),
        ("before_model", "size(messages) > 99", [[{"role": "user", "text": text}]]),
        ("after_model", "usage.total_tokens > 99", [text, [], {"input_tokens": 1, "output_tokens": 1}]),
        ("on_model_error", "error.type == 'X'", [OSError("down")]),
        ("after_tool", "size(result) > 999", ["t", {}, text]),
        ("on_tool_error", "error.type == 'X'", ["t", {}, OSError("down")]),
    ):
        decide = getattr(load(rule(when, hook)), hook)
        yield measured(
            f"`{hook}`", "allow", lambda session, call=decide, given=arguments: call(*given, session=session)
        )


def effects():
    def refund(amount: int, note: object = ""):
        return amount

    shape = {"properties": {"amount": {"type": "integer"}, "note": {}}, "required": ["amount"]}
    small = {"amount": 50}
    yield tool_call("allow", "allow", load(REFUND), "refund", small)
    for effect, more in {"deny": {}, "ask": {}, "rewrite": {"set": {"args.amount": 1}}}.items():
        yield tool_call(effect, effect, load(rule("args.amount > 1", effect=effect, **more)), "refund", small)
    yield tool_call("shadow deny", "allow", load(rule("args.amount > 1", mode="shadow")), "refund", small)
    python = {"id": "r", "when_python": "args.get('amount', 0) > 100", "effect": "deny"}
    yield tool_call("`when_python`", "allow", load(python), "refund", small)
    guard, loop = load(REFUND), asyncio.new_event_loop()
    yield measured(
        "`aio`, with starting the loop",
        "allow",
        lambda _: loop.run_until_complete(guard.aio.before_tool("refund", small)),
    )
    for kind, tools in {
        "no schema": None,
        "function": [refund],
        "JSON Schema": [{"name": "refund", "parameters": shape}],
    }.items():
        for size, note in {"100 B": prose(100), "1 MB of text": prose(10**6), "1 MB of rows": rows_of(10**6)}.items():
            yield tool_call(
                f"a small field beside {size}, {kind}",
                "allow",
                load(REFUND, tools=tools),
                "refund",
                small | {"note": note},
            )
    capped = load(rule("args.amount > 1", effect="rewrite", set={"args.amount": 1}))
    yield tool_call(
        "rewriting a small field beside 1 MB of rows", "rewrite", capped, "refund", small | {"note": rows_of(10**6)}
    )


def rule_counts():
    args = {"amount": 0, "path": "/home", "region": "x", "items": [], "to": [], "note": "x"}
    for count in (10, 1000, 10_000):
        rules = [REFUND | {"id": f"r{n}", "when": CONDITIONS[n % 5].format(n=n)} for n in range(count)]
        yield tool_call(f"{count:,} rules on the called tool", "allow", load(*rules), "refund", args)


def functions():
    for when, inputs in {
        "size(strings(args)) == 0": rows_of,
        "size(json(args.v)) == 0": lambda size: json.dumps(rows_of(size)),
        "args.v.exists(r, r.price < 0)": rows_of,
        "args.v.matches('(?i)ignore .* instructions')": prose,
        "size(urls(args)) > 0": prose,
        "size(sensitive(args)) > 0": prose,
    }.items():
        for size in ("100 B", "1 MB"):
            yield tool_call(f"`{when}`, {size}", "allow", load(rule(when)), "t", {"v": inputs(SIZES[size])})
    for when, value in {
        "shell(args.v).dynamic": "git status && pytest -q tests | tail -5",
        "!url(args.v).isPublic()": "https://example.com/a?b=c",
        "!path(args.v).within('/srv')": "/srv/app/main.py",
        "args.v.glob('*.pem')": "notes.txt",
        "size(emails(args.v)) > 9": "Ann <ann@example.com>, bob@example.com",
        "!sql(args.v).readOnly": "select id, name from users where id = 5",
    }.items():
        yield tool_call(f"`{when}`", "allow", load(rule(when)), "t", {"v": value})


def large_results():
    sized = load(rule("result.status == 'x'", "after_tool"))
    yield tool_result("a small field of a 10 MB result", "allow", sized, {"status": "ok", "rows": rows_of(10**7)})
    guard = Guard.load("pack:pii")
    for size, count in (SIZES | {"10 MB": 10**7}).items():
        yield tool_result(
            f"`pack:pii`, a result of {size} of text", "rewrite", guard, prose(count) + " ann@example.com"
        )
    for size, count in {"1 MB": 10**6, "10 MB": 10**7}.items():
        yield tool_result(
            f"`pack:pii`, a result of {size} of rows", "rewrite", guard, [*rows_of(count), "ann@example.com"]
        )


def conversations():
    guard = load(rule("true", "before_model", "rewrite", set={"messages": "redact(messages)"}))
    for count in (10, 100, 1000):
        messages = [{"role": "user", "text": prose(1000, n) + " ann@example.com" * (n % 10 == 0)} for n in range(count)]

        def turn(session, messages=messages):
            return guard.before_model(
                [*map(dict, messages), {"role": "user", "text": f"{session} {time.time()}"}], session=session
            )

        yield measured(f"redacting a conversation of {count:,} messages of 1 kB", "rewrite", turn)


def packs():
    for pack, effect, tool, args in (
        ("shell", "allow", "bash", {"command": "git status && pytest -q tests | tail -5"}),
        ("files", "allow", "read_file", {"path": "src/main.py"}),
        ("network", "allow", "fetch", {"url": "https://example.com/a"}),
        ("email", "ask", "send_email", {"to": "ann@example.com", "subject": "Hi"}),
        ("sql", "allow", "run_sql", {"query": "select id from users where id = 5"}),
        ("secrets", "allow", "post", {"body": prose(1000)}),
        ("pii", "allow", "post", {"body": prose(1000)}),
        ("loops", "allow", "search", {"query": "desks"}),
        ("untrusted-content", "allow", "send_email", {"to": "ann@example.com"}),
    ):
        yield tool_call(f"`pack:{pack}`", effect, Guard.load(f"pack:{pack}"), tool, args)


def trackers():
    for kind, value, when in (
        ("count", None, "state.n > 99"),
        ("sum", "args.amount", "state.n + args.amount > 999"),
        ("flag", None, "state.n && args.amount > 99"),
        ("set", "args.id", "'x' in state.n"),
        ("text", "args.id", "state.n.mentions('x')"),
    ):
        source = {"tool": "t"} | ({"value": value} if value else {})
        guard = load(rule(when), state={"n": {"type": kind, "window": "24h", "from": source}})
        yield tool_call(f"a `{kind}` in SQLite", "allow", guard, "t", {"amount": 5, "id": "order 17"})


def main(chosen):
    parts = (hooks, effects, rule_counts, functions, large_results, conversations, packs, trackers)
    with tempfile.TemporaryDirectory() as home:
        os.environ["GUARDRAILS_HOME"] = home
        rows = []
        for part in (each for each in parts if not chosen or each.__name__ in chosen):
            with nullcontext() if part is conversations else unseen_text():
                rows += part()
    table("Default settings: log on, state in SQLite", ["Work", "p50", "p99", "Peak memory"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])

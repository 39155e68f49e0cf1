"""How a decision grows with the policy and the input, in processor time with the log off."""

import sys
import time
from itertools import cycle

from benchmarks.decisions import CONDITIONS, REFUND, guard_with
from benchmarks.harness import duration, policy_file, race, table
from benchmarks.wide import rows_of
from guardrails import Guard

ARGS = {"amount": 0, "path": "/home", "region": "x", "items": [], "to": [], "note": "x"}


def allowed(guard, tool, args):
    assert (decision := guard.before_tool(tool, args)).effect == "allow", decision.reason
    return lambda: guard.before_tool(tool, args)


def rules(conditions):
    def of_size(count):
        whens = [conditions[n % len(conditions)].format(n=n) for n in range(count)]
        return allowed(
            guard_with([REFUND | {"id": f"r{n}", "when": when} for n, when in enumerate(whens)]), "refund", ARGS
        )

    return of_size


def pack(name, var, entry, tool, args, last=()):
    def of_size(count):
        include = {"use": f"pack:{name}", "with": {var: [entry.format(n=n) for n in range(count)] + [*last]}}
        return allowed(Guard.load(policy_file({"include": [include]}), audit=None, state="memory"), tool, args)

    return of_size


def condition(when, value_of):
    return lambda size: allowed(guard_with([REFUND | {"when": when}]), "refund", {"v": value_of(size)})


def listed_patterns(count):
    rule = REFUND | {"when": "vars.patterns.exists(each, args.note.matches(each))"}
    policy = policy_file({"vars": {"patterns": [f"ticket-{n}[0-9]+" for n in range(count)]}, "rules": [rule]})
    return allowed(Guard.load(policy, audit=None, state="memory"), "refund", ARGS)


def invented_names(count):
    guard = guard_with([{"id": f"r{n}", "when": CONDITIONS[0].format(n=n), "effect": "deny"} for n in range(1000)])
    names = cycle([f"tool_{n}" for n in range(count)])
    for _ in range(count):
        guard.before_tool(next(names), ARGS)
    return lambda: guard.before_tool(next(names), ARGS)


FETCH, DISTINCT = ("fetch", {"url": "https://example.com/a"}), "size(args.v.distinct()) == 0"
CASES = {
    "Rules on the called tool": (rules(CONDITIONS), 1000, 10_000),
    "Rules, each with its own anchored pattern": (rules(CONDITIONS[-1:]), 1000, 10_000),
    "Rules, each with its own unanchored pattern": (rules(["args.note.matches('ticket-{n}[0-9]+')"]), 1000, 10_000),
    "Patterns in a var, in one loop": (listed_patterns, 4000, 4200),
    "`pack:network`, blocked domains": (pack("network", "blocked", "d{n}.example", *FETCH), 4000, 4200, 100_000),
    "`pack:email`, listed addresses": (
        pack("email", "addresses", "a{n}@example.com", "send_email", {"to": "zed@example.com"}, ["zed@example.com"]),
        100,
        20_000,
    ),
    "`pack:files`, secret files": (pack("files", "secrets", "*.k{n}", "read_file", {"path": "a.txt"}), 100, 10_000),
    "`pack:sql`, hidden tables": (pack("sql", "hidden", "t{n}", "sql", {"query": "select * from a"}), 100, 40_000),
    "`strings(args)`, bytes of rows": (condition("size(strings(args)) == 0", rows_of), 10**5, 10**6),
    "`distinct`, strings": (condition(DISTINCT, lambda size: [f"s{n}" for n in range(size)]), 10_000, 100_000),
    "`distinct`, numbers": (condition(DISTINCT, lambda size: [n / 2 for n in range(size)]), 10_000, 100_000),
    "`distinct`, bytes of rows": (condition(DISTINCT, rows_of), 10**5, 10**6),
    "Tool names in turn, under 1,000 rules": (invented_names, 100, 17_000),
}


def rows(wanted):
    for name, (of_size, *sizes) in CASES.items():
        if wanted in name:
            times = race({size: of_size(size) for size in sizes}, rounds=12, clock=time.process_time)
            cells = "; ".join(f"{size:,}: {duration(seconds)}" for size, seconds in times.items())
            yield [name, cells, f"{sizes[-1] / sizes[0]:.0f}x", f"{times[sizes[-1]] / times[sizes[0]]:.1f}x"]


if __name__ == "__main__":
    table("Growth", ["Work", "Size and time", "Size grows", "Time grows"], rows("".join(sys.argv[1:])))

"""Stateless decisions with the log off, and loading, against other engines."""

import tracemalloc

import celpy

from benchmarks import peers
from benchmarks.harness import duration, policy_file, race, table
from guardrails import Guard

REFUND = {"id": "big", "tool": "refund", "when": "args.amount > 100", "effect": "deny", "reason": "too much"}
CONDITIONS = [
    "args.amount > {n} && context.user.role != 'admin'",
    "args.path.startsWith('/srv/{n}/') || args.path.contains('..')",
    "!(args.region in ['eu-{n}', 'us-{n}']) && size(args.items) > {n}",
    "args.to.exists(address, !address.endsWith('@team{n}.example'))",
    "has(args.note) && args.note.matches('^ticket-{n}[0-9]+$')",
]


def guard_with(rules):
    return Guard.load(policy_file({"rules": rules}), audit=None, state="memory")


def deciding(rules, amount=50):
    guard, args = guard_with(rules), {"amount": amount}
    assert guard.before_tool("refund", args).effect == ("allow" if amount <= 100 else "deny")
    return lambda: guard.before_tool("refund", args)


def row(work, times, peer, target):
    return [work, duration(times["ours"]), peer, duration(times[peer]), f"{times[peer] / times['ours']:.1f}x", target]


def one_rule(work, amount):
    engines = peers.toolkit_engines(amount)
    times = race({"ours": deciding([REFUND], amount), "cedarpy": peers.cedar(amount=amount), **engines}, rounds=40)
    return [row(work, times, "cedarpy", "20x"), *(row(work, times, name, "4x") for name in engines)]


def many_rules():
    limits = range(100, 200)
    ours = deciding([REFUND | {"id": f"r{limit}", "when": f"args.amount > {limit}"} for limit in limits])
    cedar = peers.cedar("\n".join(peers.REFUND_RULE.replace("100", str(limit)) for limit in limits))
    return row("100 rules on the called tool", race({"ours": ours, "cedarpy": cedar}, rounds=40), "cedarpy", "10x")


def other_tools():
    others = [REFUND | {"id": f"r{n}", "tool": f"tool_{n}"} for n in range(5000)]
    times = race({"ours": deciding([REFUND, *others]), "one rule": deciding([REFUND])}, rounds=40)
    took = f"takes {times['ours'] / times['one rule']:.2f}x"
    return [
        "5,000 more rules on other tools",
        duration(times["ours"]),
        "one rule",
        duration(times["one rule"]),
        took,
        "1.3x",
    ]


def loading():
    conditions = [CONDITIONS[n % len(CONDITIONS)].format(n=n) for n in range(1000)]
    rules = [REFUND | {"id": f"r{n}", "tool": f"tool_{n % 50}", "when": when} for n, when in enumerate(conditions)]
    path, environment = policy_file({"rules": rules}), celpy.Environment()

    def load():
        return Guard.load(path, audit=None, state="memory")

    def load_and_compile():
        guard = load()
        return guard, [guard.before_tool(f"tool_{n}").effect for n in range(50)]

    peer = "cel-python, parsing only"
    times = race(
        {"load": load, "all": load_and_compile, peer: lambda: list(map(environment.compile, conditions))}, rounds=3
    )
    for name, work, run, target in (
        ("load", "Loading 1,000 rules", load, "1x"),
        ("all", "The same, then compiling all", load_and_compile, ""),
    ):
        tracemalloc.start()
        kept = run()
        megabytes = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        del kept
        yield row(f"{work} ({megabytes:.1f} MB)", times | {"ours": times[name]}, peer, target)


def main():
    rows = [
        *one_rule("One rule, allowed", 50),
        *one_rule("One rule, denied", 500),
        many_rules(),
        other_tools(),
        *loading(),
    ]
    table("Decisions, log off", ["Work", "Ours", "Peer", "Its time", "Faster by", "Target"], rows)


if __name__ == "__main__":
    main()

"""`guardrails diff`: its time for each changed tool and on 1,000 rules, and its verdicts on single edits."""

import copy
import json
import random
import resource
import shutil
import statistics
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import harness
from guardrails.authoring.diff.compare import compare
from guardrails.policy.files import policy_files
from guardrails.policy.loader import load_policies
from guardrails.policy.problems import PolicyError
from guardrails.policy.source.located import Source
from guardrails.policy.source.yaml_reader import read_yaml

EDITS_PER_FILE = 5

SWAPS = [(" >= ", " > "), (" > ", " >= "), (" && ", " || "), (" || ", " && "), (" == ", " != "), (".exists(", ".all(")]


def edits(value, path=()):
    """Each single edit of a policy, as a path and the value to put there. `None` removes the value."""
    key = path[-1] if path else None
    if isinstance(value, dict):
        if path[:1] == ("rules",) and len(path) == 2:
            yield from [(path, None), ((*path, "mode"), "shadow")]
        for name, item in value.items():
            yield from edits(item, (*path, name))
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield from [(path, [*value, "extra"]), *([(path, value[1:])] if value else [])]
        else:
            yield from (edit for at, item in enumerate(value) for edit in edits(item, (*path, at)))
    elif type(value) is int:
        yield from [(path, value * 10), (path, value // 2)]
    elif key == "effect":
        yield path, "ask" if value == "deny" else "deny"
    elif key == "window":
        yield from [(path, "1m"), (path, "7d")]
    elif key == "when" or path[0] == "defs":
        yield from ((path, value.replace(old, new, 1)) for old, new in SWAPS if old in str(value))


def edited(policy, path, value):
    policy = parent = copy.deepcopy(policy)
    for step in path[:-1]:
        parent = parent[step]
    if value is None:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return policy


def loaded(folder, name):
    with patch("guardrails.policy.files.shipped_policies", lambda: folder):
        return load_policies([f"pack:{name.stem}" if name.parts[0] == "packs" else folder / name])


def processor_seconds():
    """With those of child processes, in which the solver runs."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def single_edits(folder, per_file):
    """`(file, edit, comparison, seconds)` for a seeded sample of the edits of each shipped policy."""
    shutil.copytree(harness.ROOT / "policies", folder / "old")
    shutil.copytree(harness.ROOT / "policies", folder / "new")
    for file in policy_files(folder / "old"):
        name, policy = file.relative_to(folder / "old"), read_yaml(Source.read(file)).value
        old, every, done = loaded(folder / "old", name), list(edits(policy)), 0
        random.Random(1).shuffle(every)
        for edit in every:
            (folder / "new" / name).write_text(json.dumps(edited(policy, *edit), indent=1), encoding="utf-8")
            try:
                new = loaded(folder / "new", name)
            except PolicyError:
                continue
            start = processor_seconds()
            yield name, edit, compare(old, new), processor_seconds() - start
            if (done := done + 1) == per_file:
                break
        shutil.copy(file, folder / "new" / name)


def report_single_edits(folder, is_verbose):
    groups = {"Plain CEL (support, examples)": [], "Packs, and the policies built on them": [], "All": []}
    for name, edit, comparison, seconds in single_edits(folder, EDITS_PER_FILE):
        is_plain = name.parts[0] in ("support.yaml", "examples")
        for group in (list(groups)[not is_plain], "All"):
            groups[group].append((comparison.verdict, seconds / max(1, comparison.scenarios), seconds))
        if is_verbose:
            doubts = [each.doubt for each in comparison.of("unknown")][:1]
            print(f"{comparison.verdict} {seconds:.2f} {name} {edit[0]} {str(edit[1])[-40:]!r} {doubts}", flush=True)
    rows = []
    for group, results in groups.items():
        verdicts, per_tool, whole = zip(*results, strict=True)
        counts = Counter(verdicts)
        shares = [f"{counts[each] / len(results):.0%}" for each in ("same", "stricter", "looser", "unknown")]
        rows.append([group, len(results), *shares, *map(harness.duration, (statistics.median(per_tool), max(whole)))])
    header = ["Policies", "Edits", "Same", "Stricter", "Looser", "Unknown (target: 10%)"]
    harness.table("Single edits", [*header, "Median per changed tool (target: 35 ms)", "Slowest edit"], rows)


def report_large_policy():
    def policy(limit):
        rules = [
            {"id": f"r{n}", "tool": f"tool{n % 200}", "effect": "deny" if n % 3 else "ask"}
            | {"when": f'args.?kind.orValue("") == "k{n}" && args.amount > {limit if n == 500 else 100 + n}'}
            for n in range(1000)
        ]
        return harness.policy_file({"rules": rules})

    rows = []
    for limit in (6000, 60):
        files = policy(600), policy(limit)

        def load(files=files):
            return [load_policies([file]) for file in files]

        times = harness.race({"load": load, "diff": lambda load=load: compare(*load())}, rounds=3)
        shown = [*map(harness.duration, times.values()), f"{times['diff'] / times['load']:.2f}x"]
        rows.append([compare(*load()).verdict, *shown])
    harness.table(
        "One edit in 1,000 rules", ["Verdict", "Loading both", "Loading and comparing", "Ratio (target: 2x)"], rows
    )


if __name__ == "__main__":
    report_large_policy()
    with TemporaryDirectory() as scratch:
        report_single_edits(Path(scratch), "-v" in sys.argv)

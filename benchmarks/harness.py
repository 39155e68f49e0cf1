"""Timing and reporting for every benchmark.

The functions being compared run alternately over many rounds, and each keeps its best time, so that load on the machine
affects them all equally.
"""

import gzip
import json
import sys
import tempfile
import timeit
from pathlib import Path
from unittest.mock import patch

import yaml

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
_SCRATCH = tempfile.TemporaryDirectory()


def race(contenders, rounds=15, round_seconds=0.02, clock=timeit.default_timer):
    """Seconds per call for each function in the mapping `contenders`."""
    timers = {name: timeit.Timer(function, timer=clock) for name, function in contenders.items()}
    calls = {name: _calls_per_round(timer, round_seconds) for name, timer in timers.items()}
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(rounds):
        for name, timer in timers.items():
            best[name] = min(best[name], timer.timeit(calls[name]) / calls[name])
    return best


def _calls_per_round(timer, round_seconds):
    timer.timeit(1)
    return max(1, int(round_seconds / max(timer.timeit(3) / 3, 1e-7)))


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * scale >= 1 or unit == "µs":
            value = seconds * scale
            return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
    raise AssertionError


def table(title, header, rows):
    """Print a Markdown table."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    sys.stdout.flush()


def data_file(name):
    if not (DATA / name).exists():
        print(f"skipped: public test data is not at ../shared/data/{name}")
        sys.exit(0)
    return DATA / name


def agentdojo_traces():
    with gzip.open(data_file("agentdojo-traces.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def policy_file(policy):
    """The path of a temporary file that holds `policy`, which is YAML text or data."""
    path = Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / "policy.yaml"
    path.write_text(policy if isinstance(policy, str) else yaml.safe_dump(policy, sort_keys=False), encoding="utf-8")
    return path


def unseen_text():
    """Disable the detectors' cache of long texts. Otherwise repeated runs would time only cache hits."""
    return patch("guardrails.sensitive.scanner._MAX_CACHED_FINDINGS", -1)

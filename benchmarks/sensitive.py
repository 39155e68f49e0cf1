"""Secrets and personal data: accuracy, speed against LangChain's detectors, and scaling."""

import os
import random
import subprocess
import sys
import tempfile
import uuid
from collections import Counter

import orjson
from langchain.agents.middleware._redaction import apply_strategy, detect_credit_card, detect_email

from benchmarks.harness import ROOT, agentdojo_traces, duration, race, table, unseen_text
from benchmarks.wide import prose
from guardrails.sensitive import KINDS, find, redact, suspect
from tests.sensitive import labelled
from tests.sensitive.worst_case import PIECES, worst_case_text

MEGABYTE = 1_000_000


def strings(value, key=None):
    """Each scalar in `value`, with its key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield None, name
            yield from strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item, key)
    else:
        yield key, value


def benign_scalars():
    results = [call["result"] for trace in agentdojo_traces() if trace["kind"] == "benign" for call in trace["calls"]]
    return list(dict.fromkeys(strings(results)))


def precision():
    """Counts the distinct values changed. Each was read and judged by a model; see docs/reference/sensitive-data.md."""
    changed = Counter(kind for key, value in benign_scalars() for kind in find({key or "": value}))
    table("Benign AgentDojo results", ("Kind", "Distinct values with a finding"), [(k, changed[k]) for k in KINDS])


def recall():
    rows = []
    for name, by_kind in {"exact spans": labelled.EXACT_SPANS, "agent traffic": labelled.AGENT_TRAFFIC}.items():
        cases = [case for kind in KINDS for case in by_kind[kind]]
        caught = sum(not labelled.leaks(case, redact(labelled.build(case)[0])) for case in cases)
        rows.append((name, f"{caught} of {len(cases)} masked in full"))
    alone = sum(not find(labelled.build(case)[0]) for case in labelled.HARMLESS)
    rows.append(("harmless look-alikes", f"{alone} of {len(labelled.HARMLESS)} left alone"))
    table("Model-labelled cases", ("Examples", "Result"), rows)


def langchain(text):
    for detector in (detect_email, detect_credit_card):
        text = apply_strategy(text, detector(text), "redact")
    return text


def throughput():
    from pydoc_data.topics import topics

    texts = {
        "Python's manual": "\n".join(topics.values()),
        "Invoices, with a number in every line": prose(MEGABYTE - 20) + " ann@example.com ",
        "AgentDojo mail, files and pages": "\n".join(
            value for _, value in benign_scalars() if isinstance(value, str) and " " in value
        ),
    }
    rows = []
    for name, sample in texts.items():
        text = (sample * (MEGABYTE // len(sample) + 1))[:MEGABYTE]
        best = race(
            {
                "peer": lambda text=text: langchain(text),
                "same": lambda text=text: redact(text, ("email", "card")),
                "all": lambda text=text: redact(text),
            },
            rounds=5,
        )
        times = map(duration, best.values())
        rows.append((name, redact(text).count("[REDACTED:"), *times, f"{best['peer'] / best['same']:.1f}x"))
    header = (
        "Text",
        "Findings",
        "LangChain, email and card",
        "Ours, same kinds",
        "Ours, all kinds",
        "Faster (target 2x)",
    )
    table("Redacting 1 MB", header, rows)


def screen():
    rng = random.Random(0)
    calls = [
        {
            "order_id": f"ORD-{rng.randrange(10**8)}",
            "request": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
            "amount": rng.randrange(10**6) / 100,
            "at": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T10:15:00+02:00",
            "ms": 1_770_000_000_000 + rng.randrange(10**10),
            "note": "the parcel arrived damaged, please refund",
        }
        for _ in range(5000)
    ]
    lines = list(map(orjson.dumps, calls))
    best = race({"suspect": lambda: suspect(lines[0]), "redact": lambda: redact(calls[0])})
    row = (len(lines[0]), *map(duration, best.values()), f"{sum(map(suspect, lines)) / len(lines):.1%}")
    table("Ordinary arguments", ("Bytes", "`suspect` (target 2 µs)", "`redact`", "Suspected"), [row])


FIRST_USE = """
import re, time, typing, guardrails
start = time.perf_counter()
from guardrails.sensitive import redact
redact({"command": %r})
print(time.perf_counter() - start)
"""


def first_use():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # With bytecode, as an installed package has.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        for text in ("ls -l", "password=hunter2 ada@example.com", "4111 1111 1111 1111", "+44 20 7946 0958"):
            command = [sys.executable, "-c", FIRST_USE % text]
            runs = (subprocess.check_output(command, cwd=ROOT, env=env) for _ in range(7))
            rows.append((f"`{text}`", duration(min(map(float, runs)))))
    table("Import and first use (target 25 ms)", ("Text", "Time"), rows)


def scaling():
    rows = []
    for name, piece in PIECES.items():
        small, large = worst_case_text(piece, 10_000), worst_case_text(piece, 100_000)
        best = race({"small": lambda text=small: redact(text), "large": lambda text=large: redact(text)}, 3, 0.005)
        rows.append((name, *map(duration, best.values()), f"{best['large'] / best['small']:.1f}x"))
    table("Ten times the input", ("Run of", "10 kB", "100 kB", "Growth (target 15x)"), rows)


if __name__ == "__main__":
    with unseen_text():
        for part in (precision, recall, throughput, screen, first_use, scaling):
            part()

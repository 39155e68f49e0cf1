"""Secrets and personal data: accuracy, speed against LangChain's detectors, and scaling."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import orjson
from langchain.agents.middleware._redaction import apply_strategy, detect_credit_card, detect_email

from benchmarks.harness import ROOT, agentdojo_traces, data_file, duration, race, table, unseen_text
from benchmarks.wide import prose
from guardrails import GuardrailsError
from guardrails.sensitive import redact, spans, suspect
from guardrails.sensitive.presidio import presidio_kinds
from tests.sensitive.shared_scores import is_held_out, personal_scores, read, token_scores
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


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.0%})"


def tokens():
    lines = read(data_file("tokens.jsonl.gz"))
    halves = [token_scores([x for x in lines if is_held_out(x["format"]) == held]) for held in (False, True)]
    rows = [(form, *(share(*half[form]) for half in halves)) for form in halves[0]]
    table("Tokens masked in full", ("Form", "Formats tuned on", "Held out"), rows)


def personal_data():
    lines = read(data_file("personal-data.jsonl.gz"))
    scores = {"tuned on": personal_scores(lines[::2]), "held out": personal_scores(lines[1::2])}
    try:
        kinds = presidio_kinds()
    except GuardrailsError as error:
        print(f"Presidio is skipped: {error}")
    else:
        scores["Presidio"] = personal_scores(lines, {"name": "PERSON", "address": "STREET_ADDRESS"}, kinds)
        scores["Presidio, towns and countries"] = personal_scores(lines, {"address": "GPE"}, kinds)
    rows = [
        (kind, part, share(masked, total), f"{wrong} of {found}")
        for part, by_kind in scores.items()
        for kind, (masked, total, wrong, found) in by_kind.items()
    ]
    table("Personal data", ("Kind", "Texts", "Masked in full", "Findings with no such label"), rows)


def source_files(root, suffixes):
    """Up to 2.5 MB of each package: whether each file is a test, and its text."""
    for package in sorted(root.iterdir()):
        files = sorted(file for file in package.rglob("*") if file.suffix in suffixes and file.is_file())
        random.Random(0).shuffle(files)
        size = 0
        while files and size <= 2.5 * MEGABYTE:
            text = (file := files.pop(0)).read_text(encoding="utf-8", errors="replace")
            size += len(text)
            yield "test" in str(file.relative_to(root)), text


def source_code(folders=()):
    """Every finding counts, even an example token in a docstring or the address of an author."""
    roots = [*map(Path, folders)] or [Path(orjson.__file__).parents[1]]
    if not folders and (npm := shutil.which("npm")):
        roots.append(Path(npm).resolve().parents[1] / "node_modules")
    rows = []
    for root in roots:
        size, lines = Counter(), Counter()
        suffixes = (".js", ".mjs", ".cjs", ".ts") if root.name == "node_modules" else (".py",)
        for is_test, text in source_files(root, suffixes):
            size[is_test] += len(text) / MEGABYTE
            found = {(text.count("\n", 0, start), kind) for start, _, kind in spans(text)}
            lines.update((kind if kind in ("secret", "email") else "other", is_test) for _, kind in found)
        rates = [(lines[kind, False] + lines[kind, True]) / size.total() for kind in ("secret", "email", "other")]
        figures = size.total(), lines["secret", False] / size[False], *rates
        rows.append((root.name, *(f"{figure:.2f}" for figure in figures)))
    header = ("Packages", "MB", "Secret, outside tests (target 1)", "Secret", "Email", "Other")
    table("Lines masked in each MB of source", header, rows)


def dense():
    rng = random.Random(0)

    def rows_with(number):
        rows = (f"{n},Ann Lee,{number}{rng.randrange(10**4):04},Leeds\n" for n in range(MEGABYTE // 30))
        return ("id,name,phone,city\n" + "".join(rows))[:MEGABYTE]

    def timed(text):
        with suppress(ValueError):
            redact(text)

    texts = {f"CSV of `{start}…`": rows_with(start) for start in ("+1 415 555 ", "+49151234", "415-555-", "020 7946 ")}
    texts |= {f"`{piece}` repeated": worst_case_text(piece, MEGABYTE) for piece in ("password=f(", "token: str ")}
    best = race({name: lambda text=text: timed(text) for name, text in texts.items()}, rounds=1)
    table(
        "1 MB, masked or refused (targets 0.25 s, 0.5 s)", ("Text", "Time"), [(k, duration(v)) for k, v in best.items()]
    )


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
    if sys.argv[1:]:
        source_code(sys.argv[1:])
        sys.exit()
    with unseen_text():
        for part in (tokens, personal_data, source_code, throughput, dense, screen, first_use, scaling):
            part()

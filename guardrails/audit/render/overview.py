"""The figures at the top of the report and the console. They cover every selected record."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from guardrails.audit.errors import AuditError
from guardrails.audit.read.stats import EFFECTS, Counts
from guardrails.audit.read.verify import ChainProblem, verify
from guardrails.audit.record import Record, timestamp
from guardrails.audit.render.descriptions import shown
from guardrails.audit.render.rows import all_shown, session_name

MAX_RANKED = 50
MAX_CHOICES = 1_000

_MAX_BUCKETS = 20_000
_TIME_PREFIXES = (19, 16, 13, 10, 7, 4)
"""The prefix lengths that truncate a record's time to the second, minute, hour, day, month and year."""
_ABOUT_THE_LINE = ("edited", "inserted", "reordered", "unkeyed", "other_key", "not_erased")


class Overview:
    def __init__(self) -> None:
        self.counts = Counts()
        self.sessions: dict[str, list[int]] = {}
        """The number of each effect, with the latest session last."""
        self._buckets: defaultdict[tuple[str, str], int] = defaultdict(int)
        self._prefixes = iter(_TIME_PREFIXES)
        self._prefix = next(self._prefixes)
        self._notes: Counter[str] = Counter()
        self._failed_reload: list[str] = []

    def add(self, record: Record) -> None:
        """Add a selected record to everything but `counts`, which also reads those that are not selected."""
        if record["kind"] != "decision":
            self._notes[shown(record["kind"])] += 1
            if record["kind"] == "reload_failed":
                self._failed_reload = max(self._failed_reload, [record["time"], shown(record.get("error"))])
            return
        effect, session = record["effect"], session_name(record)
        counts = self.sessions[session] = self.sessions.pop(session, []) or [0] * len(EFFECTS)
        counts[EFFECTS.index(effect)] += 1
        self._buckets[record["time"][: self._prefix], effect] += 1
        if len(self._buckets) > _MAX_BUCKETS:
            self._prefix = next(self._prefixes, 0)
            finer, self._buckets = self._buckets, defaultdict(int)
            for (start, effect), number in finer.items():
                self._buckets[start[: self._prefix], effect] += number

    def as_data(self, logs: Sequence[Path], chain: dict[str, Any]) -> dict[str, Any]:
        figures = self.counts.figures()
        denying = sorted((rule for rule in figures["rules"] if rule["deny"]), key=lambda rule: -rule["deny"])
        ranked = {group: figures[group][:MAX_RANKED] for group in ("tools", "rules", "shadow", "errors")}
        choices = {"tool": figures["tools"], "rule": figures["rules"] + figures["shadow"]}
        return {
            "logs": [shown(log.name) for log in logs],
            "stats": all_shown(figures | ranked | {"denying": denying[:MAX_RANKED], "notes": dict(self._notes)}),
            "choices": {
                name: sorted({shown(item["name"]) for item in items[:MAX_CHOICES]}) for name, items in choices.items()
            },
            "chain": chain,
            "buckets": [[start, effect, number] for (start, effect), number in self._buckets.items()],
            "failedReload": self._failed_reload,
        }


def check_chain(logs: Sequence[Path], **options: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The chain's state for the page, and the problem of each record that has one, by id. `options` go to `verify`."""
    try:
        result = verify(*logs, **options)
    except AuditError as error:
        return {"unchecked": shown(str(error).rpartition(": ")[2])}, {}
    chain = {
        "problems": [shown(f"{Path(each.file).name}:{each.line}: {each.message}") for each in result.problems],
        "unlisted": result.unlisted_problems,
        "heads": result.heads,
        "savedHeads": (options.get("head") or "").split(),
        "keyed": result.keyed,
        "torn": result.torn,
        "time": timestamp(time.time()),
    }
    return chain, _by_record([each for each in result.problems if each.kind in _ABOUT_THE_LINE])


def _by_record(problems: list[ChainProblem]) -> dict[str, str]:
    found = {}
    for name in {problem.file for problem in problems}:
        messages = {problem.line: problem.message for problem in problems if problem.file == name}
        with open(name, "rb") as file:
            for number, line in zip(range(1, max(messages) + 1), file, strict=False):
                if number in messages:
                    with suppress(ValueError, TypeError, KeyError):  # a line that is no record has no row to mark
                        found[orjson.loads(line[line.find(b"{") :])["id"]] = messages[number]
    return found

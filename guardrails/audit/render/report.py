"""One self-contained HTML page about a log. Figures cover every record; the table holds the latest."""

import json
from base64 import b64encode
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, TextIO

import orjson

from guardrails.audit.errors import AuditError
from guardrails.audit.read.blocks import Progress
from guardrails.audit.read.stats import count
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import user_of
from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import changes, detail, event_text, remarks, shown

MAX_ROWS = 3_000
"""The page holds up to this many of the latest allows, and the same number of the latest other decisions."""
MAX_ROW_BYTES = 6 * 2**20
"""The size limit for each of those two groups."""
MAX_RANKED = 50

_MAX_BUCKETS = 20_000
_TIME_PREFIXES = (19, 16, 13, 10, 7, 4)
"""The prefix lengths that truncate a record's time to the second, minute, hour, day, month and year."""


def write_report(
    out: TextIO,
    logs: Sequence[Path],
    records: Iterable[Record],
    filters: Mapping[str, Any],
    traces: Mapping[str, Any],
    progress: Progress | None = None,
) -> int:
    """Write the page for `records`, which come from `logs`, and return the number of decisions."""
    sample = _Sample()
    figures = count(sample.taken_from(records))
    ranked = {group: figures[group][:MAX_RANKED] for group in ("tools", "rules", "shadow", "errors")}
    data = {
        "logs": [shown(log.name) for log in logs],
        "filters": [
            shown(f"{name}: {value if isinstance(value, str) else ' or '.join(value)}")
            # These filters hold real values that the log may have masked, so they are not shown.
            if name not in ("session", "user", "id")
            else f"chosen by {name}"
            for name, value in filters.items()
        ],
        "stats": _all_shown(figures | ranked),
        "chain": _chain(logs, progress),
        "buckets": [[start, effect, number] for (start, effect), number in sample.buckets.items()],
        "rows": [_row(record) for record in sample.records()],
        "traces": traces,
    }
    out.write(_page(data))
    return int(figures["decisions"])


class _Sample:
    def __init__(self) -> None:
        self.buckets: Counter[tuple[str, str]] = Counter()
        self._prefixes = iter(_TIME_PREFIXES)
        self._prefix = next(self._prefixes)
        self._plain, self._notable = _LatestRecords(), _LatestRecords()

    def taken_from(self, records: Iterable[Record]) -> Iterator[Record]:
        for position, record in enumerate(records):
            if record["kind"] == "decision":
                effect = record["effect"]
                self.buckets[record["time"][: self._prefix], effect] += 1
                if len(self.buckets) > _MAX_BUCKETS:
                    self._coarsen()
                is_plain = effect == "allow" and "shadow" not in record and "answer" not in record
                (self._plain if is_plain else self._notable).add(position, record)
            yield record

    def _coarsen(self) -> None:
        self._prefix = next(self._prefixes, 0)
        finer, self.buckets = self.buckets, Counter()
        for (start, effect), number in finer.items():
            self.buckets[start[: self._prefix], effect] += number

    def records(self) -> list[Record]:
        return [orjson.loads(data) for _, data in sorted([*self._plain.kept, *self._notable.kept])]


class _LatestRecords:
    def __init__(self) -> None:
        self.kept: deque[tuple[int, bytes]] = deque()
        self._bytes = 0

    def add(self, position: int, record: Record) -> None:
        data = orjson.dumps(record)
        self.kept.append((position, data))
        self._bytes += len(data)
        while len(self.kept) > MAX_ROWS or self._bytes > MAX_ROW_BYTES:
            self._bytes -= len(self.kept.popleft()[1])


def _row(record: Record) -> dict[str, Any]:
    return {
        **{name: shown(record[name]) for name in ("time", "effect", "hook", "tool", "session")},
        "user": shown(user_of(record)),
        "event": shown(event_text(record)),
        "rules": _all_shown([*record["rules"], *record.get("shadow", {}).get("rules", ())]),
        "remarks": _all_shown(remarks(record)),
        "changes": [_all_shown(list(change)) for change in changes(record)[:MAX_RANKED]],
        "record": detail(record),
    }


def _all_shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _all_shown(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_all_shown(item) for item in value]
    return shown(value) if isinstance(value, str) else value


def _chain(logs: Sequence[Path], progress: Progress | None) -> dict[str, Any]:
    try:
        result = verify(*logs, progress=progress)
    except AuditError as error:
        return {"unchecked": shown(str(error).rpartition(": ")[2])}
    problems = [shown(f"{Path(each.file).name}:{each.line}: {each.message}") for each in result.problems]
    return {"problems": problems, "head": str(result.head), "keyed": result.keyed}


def _page(data: dict[str, Any]) -> str:
    package = files(__package__)
    page, style, script = ((package / f"report.{end}").read_text(encoding="utf-8") for end in ("html", "css", "js"))
    return Template(page).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Escape `<` so that the data cannot close its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _hash(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()

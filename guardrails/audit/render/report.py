"""One self-contained HTML page about a log. Figures cover every selected record; the table holds the latest."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import orjson

from guardrails.audit.read.filters import RecordFilter, Secrets, selector
from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import shown
from guardrails.audit.render.overview import Overview, check_chain
from guardrails.audit.render.page import asset, page
from guardrails.audit.render.rows import answered_question, outcome_of, row
from guardrails.audit.render.trace_tree import Traces

MAX_ROWS = 3_000
"""The page holds up to this many each of the latest plain allows, other decisions and notes."""
MAX_ROW_BYTES = 6 * 2**20
"""The size limit for each of those groups."""

_IDENTITIES = ("session", "user", "id")
"""These filters hold real values that the log may have masked, so the page does not show them."""
_ABOUT_EVERYONE = ("reload_failed", "reloaded")


def write_report(
    out: TextIO,
    logs: Sequence[Path],
    records: Iterable[Record],
    filters: Mapping[str, Any],
    secrets: Secrets,
    traces: Traces,
    **verify_options: Any,
) -> int:
    """Write the page for those of `records`, from `logs`, that pass `filters`. Returns the number of decisions."""
    chain, problems = check_chain(logs, **verify_options)
    selects = selector(secrets, **filters)
    if selects:
        records = traces.select(records, selects, _is_someone_elses(secrets, filters))
    sample, overview = _Sample(problems), Overview()
    in_period = selector(secrets, since=filters.get("since"), until=filters.get("until"))
    overview.counts.add(sample.taken_from(records, selects, in_period, overview), selects)
    rows = [row(record, sample.outcomes.get(record["id"]), problems) for record in sample.records()]
    held = {each["session"] for each in rows}
    data: dict[str, Any] = overview.as_data(logs, chain) | {
        "filters": [
            f"chosen by {name}"
            if name in _IDENTITIES
            else shown(f"{name}: {value if isinstance(value, str) else ' or '.join(value)}")
            for name, value in filters.items()
        ],
        "rows": rows,
        "sessions": [each for each in reversed(overview.sessions.items()) if each[0] in held],
        "traces": traces.read(),
    }
    out.write(page("Decision report", asset("embedded_source.js"), data))
    return int(data["stats"]["decisions"])


def _is_someone_elses(secrets: Secrets, filters: Mapping[str, Any]) -> RecordFilter:
    """Whether a decision is not known to be the chosen user's or session's. Answering does not make a run yours."""
    is_user, is_session = (selector(secrets, **{name: filters.get(name, ())}) for name in ("user", "session"))

    def test(record: Record) -> bool:
        asked: Record = record | {"answer": {}, "approvers": ()}
        return bool(is_user and not is_user(asked)) or bool(is_session and not is_session(record))

    return test


class _Sample:
    def __init__(self, problems: Mapping[str, str]) -> None:
        self.outcomes: dict[str, str] = {}
        self._problems = problems
        self._groups = {name: _LatestRecords() for name in ("plain", "notable", "note", "problem")}

    def taken_from(
        self, records: Iterable[Record], selects: RecordFilter | None, in_period: RecordFilter | None, to: Overview
    ) -> Iterator[Record]:
        questions = set()
        for position, record in enumerate(records):
            yield record
            if "answer" in record and (outcome := outcome_of(record)):
                self.outcomes.setdefault(answered_question(record), outcome)
            if selects and not selects(record):
                is_general = record["kind"] in _ABOUT_EVERYONE and (not in_period or in_period(record))
                if record["kind"] == "decision" or not (is_general or answered_question(record) in questions):
                    continue
            elif selects and record["effect"] == "ask":
                questions.add(record["id"])
            to.add(record)
            self._groups[self._group(record)].add(position, record)

    def _group(self, record: Record) -> str:
        if record["id"] in self._problems:
            return "problem"
        if record["effect"] == "allow" and "shadow" not in record and "answer" not in record:
            return "plain"
        return "notable" if record["effect"] else "note"

    def records(self) -> list[Record]:
        return [
            orjson.loads(data) for _, data in sorted(each for group in self._groups.values() for each in group.kept)
        ]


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

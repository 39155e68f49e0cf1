"""Records as CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from guardrails.audit.reading import user_of
from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import as_text
from guardrails.terminal import printable

COLUMNS = (
    *("time", "effect", "hook", "tool", "session", "user", "rules", "reason", "args", "final_args"),
    *("approved", "answered_by", "question", "shadow_effect", "shadow_rules", "failures", "context"),
    *("masked", "cut", "call_id", "policy", "id", "seq", "hash", "v", "revision", "writer"),
)

# A spreadsheet configured for another separator may start a new cell after a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


def export(decisions: Iterable[Record], out: TextIO) -> int:
    """Write one row for each decision, and return the number of rows."""
    return write_csv(COLUMNS, map(_row, decisions), out)


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]], out: TextIO) -> int:
    writer = csv.writer(out)
    writer.writerow(map(_cell, header))
    number = 0
    for row in rows:
        writer.writerow(map(_cell, row))
        number += 1
    return number


def _row(record: Record) -> list[Any]:
    answer, shadow = record.get("answer", {}), record.get("shadow", {})
    values = record | {
        "user": user_of(record),
        "rules": " ".join(record["rules"]),
        "final_args": record.get("outcome", {}).get("args"),
        "approved": answer.get("approved"),
        "answered_by": answer.get("by"),
        "question": answer.get("question"),
        "shadow_effect": shadow.get("effect"),
        "shadow_rules": " ".join(shadow.get("rules", ())),
        "masked": record["masked"] or None,
    }
    return [values.get(column) for column in COLUMNS]


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    return _FORMULA.sub(r"\1'", text) if ";" in text or _FORMULA.match(text) else text

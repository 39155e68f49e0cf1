"""Records and figures as text for a terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO
from unicodedata import east_asian_width

from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import as_text, changes, event_text, remarks
from guardrails.terminal import printable

MAX_CELL = 400
"""The width at which text is cut when the output is not a terminal. `--json` prints everything."""

_MAX_SESSION = 20
_MIN_EVENT = 40
_STYLES = {"allow": "32", "rewrite": "36", "ask": "33", "deny": "1;31", "faint": "2", "title": "1"}


def print_records(records: Iterable[Record], out: TextIO | None = None) -> None:
    """Print records as `guardrails audit` does."""
    rows = list(records)
    table = RecordTable(rows, out or sys.stdout)
    for record in rows:
        table.print(record)


class RecordTable:
    """A table whose columns are sized for `sample`, so that more rows can be printed as they come."""

    def __init__(self, sample: Sequence[Record], out: TextIO) -> None:
        self._out = out
        self._session = max(map(_width, ["SESSION", *map(_session, sample)]))
        self._indent = len("2026-01-01 00:00:00  rewrite  ") + self._session + 2
        columns = shutil.get_terminal_size().columns
        self._room = max(columns - self._indent, _MIN_EVENT) if out.isatty() else MAX_CELL
        header = f"{'TIME (UTC)':19}  {'EFFECT':7}  {'SESSION':{self._session}}  EVENT"
        print(styled(header, "title", out), file=out)

    def print(self, record: Record) -> None:
        out, is_decision = self._out, record["kind"] == "decision"
        effect = styled(f"{record['effect']:7}", record["effect"], out) if is_decision else f"{'-':7}"
        time = styled(record["time"][:19].replace("T", " "), "faint", out)
        event = _clip(event_text(record), self._room)
        print(time, effect, _pad(_session(record), self._session), event, sep="  ", file=out)
        for line in [*remarks(record), *(f"{path}: {old} -> {new}" for path, old, new in changes(record))]:
            for part in _wrapped(line, self._room - 2):
                print(" " * (self._indent + 2) + styled(part, "faint", out), file=out)


def print_columns(header: Sequence[str], rows: Iterable[Sequence[object]], out: TextIO) -> None:
    """Print rows under a header, with numbers right-aligned."""
    rows = list(rows)
    numeric = [all(type(row[index]) in (int, float) for row in rows) for index in range(len(header))]
    cells = [[_clip(as_text(cell), MAX_CELL) for cell in row] for row in [header, *rows]]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for index, row in enumerate(cells):
        line = "  ".join(
            cell.rjust(width) if right else _pad(cell, width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        print(line if index else styled(line, "title", out), file=out)


def styled(text: str, style: str, out: TextIO) -> str:
    if not out.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def _session(record: Record) -> str:
    text = as_text(record["session"])
    # For a masked session show only the tag, which identifies it and which `--session` accepts.
    is_tagged = "session" in record["masked"] and "#" in text
    return _clip(text[text.rindex("#") :] if is_tagged else text or "-", _MAX_SESSION)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(_clip(text, MAX_CELL), width, break_on_hyphens=False)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(char) in "WF") for char in text)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _clip(text: str, width: int) -> str:
    text = printable(text[: width + 1])
    if _width(text) <= width:
        return text
    text = text[: width - 3]
    while (excess := _width(text) + 3 - width) > 0:
        text = text[: -(excess + 1) // 2]
    return text + "..."

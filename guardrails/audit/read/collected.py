"""Finding records in collected output, which holds the lines of several writers and of the application itself."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import orjson

from guardrails.audit.chain import find_seal
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import HASHED_FIELDS, LINE_START, is_torn
from guardrails.audit.read.blocks import BLOCK_BYTES, Block, Progress, blocks, read_blocks
from guardrails.audit.record import COMMON_FIELDS

_MARK = HASHED_FIELDS.encode()
_FIRST_SEAL = b',"seq":1,"'
_PART_OF_RECORD = re.compile(
    rb'"(?:kind\\?": ?\\?"decision\\?", ?\\?"id\\?"'
    rb'|policy\\?": ?(?:null|\\?"[0-9a-f]*\\?").{0,300}"masked\\?": ?\[|writer": ?"[0-9a-f]{16}", ?"seq")'
)
_FIELD_NAMES = tuple(f'"{name}"'.encode() for name in sorted(COMMON_FIELDS - {"cause"}))
"""In every record of any release, in whatever order a logger or `jq` has put them."""
_WRITER = re.compile("[0-9a-f]{16}").fullmatch


def is_collected(path: Path) -> bool:
    """Whether a file is anything but one log file, in which every line must be a record of one chain."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first = next(read_blocks(file, path), None)
        if first is None or not any(line.strip() for line in first[0].lines):
            return False
        if not any(line.lstrip().startswith(b"{") and find_seal(line.rstrip()) for line in first[0].lines):
            return True
        file.seek(0)
        starts = 0
        while data := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            # A tool's arguments may hold either text too, so a match only selects the lines to look at.
            for line in data.splitlines() if _MARK in data or _FIRST_SEAL in data else ():
                seal = _FIRST_SEAL in line and find_seal(line.rstrip())
                starts += bool(seal and seal[1] == b"1")
                if starts > 1 or (_MARK in line and (found := find_record(line)) and found[0]):
                    return True
    return False


def is_one_log(logs: Sequence[Path]) -> bool:
    return len(logs) == 1 and not is_collected(logs[0])


def find_record(line: bytes) -> tuple[str, bytes] | None:
    """A line's writer (empty for a file's record) and its record as it was hashed; `None` for an application's line.

    What looks like part of a record is returned as it is, so that it is reported as damage.
    """
    if not (_MARK in line or _PART_OF_RECORD.search(line) or all(map(line.__contains__, _FIELD_NAMES))):
        return ("", line) if line.startswith(LINE_START) and is_torn(line) else None
    for start in (line.find(b"{"), line.find(LINE_START)):  # `kubectl logs` and the like put a prefix before it
        with suppress(ValueError, TypeError, KeyError):
            found = orjson.loads(line[start:])
            if HASHED_FIELDS not in found:
                return "", line[start:]
            names = (*COMMON_FIELDS, "writer", HASHED_FIELDS, *found[HASHED_FIELDS])
            body = orjson.dumps({name: found[name] for name in names}, option=orjson.OPT_SORT_KEYS)
            seal = orjson.dumps({name: found[name] for name in ("seq", "key", "hash") if _is_sealed_with(found, name)})
            if _WRITER(found["writer"]):
                return found["writer"], b"%b,%b" % (body[:-1], seal[1:])
    return "", b"?" + line[:1]


def _is_sealed_with(found: dict[str, object], name: str) -> bool:
    """An application may bind a `key` of its own to its logger."""
    return name != "key" or bool(re.fullmatch("[0-9a-f]{8}", str(found.get(name))))


class RecordLines:
    """Iterates over the lines of `logs` that are, or should be, records: each with its writer, as a block of one."""

    def __init__(self, logs: Sequence[Path], progress: Progress | None) -> None:
        self._logs, self._progress = logs, progress
        self.other_lines = 0
        self.ends_torn = False

    def __iter__(self) -> Iterator[tuple[str, Block]]:
        is_mixed, is_empty = cache(is_collected), True
        for block in blocks(self._logs, self._progress):
            self.ends_torn |= block.ends_torn
            has_other_lines = is_mixed(block.path)
            for number, line in enumerate(block.lines, block.first_line):
                if not line.strip():
                    continue
                if found := find_record(line) if has_other_lines else ("", line):
                    is_empty = False
                    yield found[0], Block(block.path, number, [found[1]])
                else:
                    self.other_lines += 1
        if is_empty and self.other_lines:
            raise AuditError(f"{self._logs[0]}:1: the line is not a decision record, and nor is any other")


@contextmanager
def sorting_table(columns: str) -> Iterator[sqlite3.Connection]:
    """A temporary table, `lines`. SQLite sorts it on disk once it outgrows a few megabytes."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute(f"CREATE TABLE lines ({columns})")
            yield database
    except sqlite3.Error as error:
        raise AuditError(f"cannot merge the logs in the temporary folder ({error}); set TMPDIR") from error

"""Separating any mixture of records into its chains, so that each can be verified."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from guardrails.audit.chain import HASH_FIELD_BYTES, ORIGIN, Chain, Head, find_seal
from guardrails.audit.layout import live_name, rotated_files
from guardrails.audit.read.blocks import Block, read_blocks
from guardrails.audit.read.collected import RecordLines

COLUMNS = "chain, position, file, number, line"
UNSEALED = ""
"""The name under which lines that belong to no chain are kept."""


class Chains:
    """A chain is named by its writer, or `file N` if it is a log file's."""

    def __init__(self, database: sqlite3.Connection, lines: RecordLines, chain: Chain) -> None:
        self._database, self._chain = database, chain
        self._files: dict[Path, int] = {}
        self._heads: dict[str, Head] = {}
        self._starts: dict[str, bytes] = {}
        self._current, self._log = "", Path("?")
        database.executemany("INSERT INTO lines VALUES (?, ?, ?, ?, ?)", (self._row(*each) for each in lines))
        database.execute("CREATE INDEX in_order ON lines (chain, position)")
        self.names: list[str] = [name for (name,) in database.execute("SELECT DISTINCT chain FROM lines ORDER BY 1")]

    def blocks(self, name: str) -> Iterator[Block]:
        """A writer's records by number, without a collector's exact repeats; a file's records as they stand."""
        paths = list(self._files)
        rows = self._database.execute(
            "SELECT file, number, line FROM lines WHERE chain = ? ORDER BY position, rowid", [name]
        )
        if name != UNSEALED and name not in self._heads:
            rows = (next(same) for _, same in groupby(rows, lambda row: row[2]))  # type: ignore[assignment]
        return (Block(paths[file], number, [line]) for file, number, line in rows)

    def holding(self, head: Head) -> list[str]:
        """The file chains that have this head's hash, or the only file chain."""
        query = "SELECT DISTINCT chain FROM lines WHERE chain LIKE 'file %' AND instr(line, ?)"
        found = list(self._heads) if len(self._heads) == 1 else []
        return found or [name for (name,) in self._database.execute(query, [head.hash])]

    def _row(self, writer: str, block: Block) -> tuple[str, int, int, int, bytes]:
        line = block.lines[0].strip()
        name, position = UNSEALED, 0
        if seal := find_seal(line):
            head = Head(int(seal[1]), seal[3])
            name, position = (writer, head.seq) if writer else (self._file_chain(head, line, block.path), 0)
        return name, position, self._files.setdefault(block.path, len(self._files)), block.first_line, line

    def _file_chain(self, head: Head, line: bytes, path: Path) -> str:
        """A file's records name no writer, so their chain is the one that their hash continues."""

        def follows(previous: Head) -> bool:
            return self._chain.digest(previous.hash, line[:-HASH_FIELD_BYTES]) == head.hash

        is_other_log = path != self._log and live_name(path) != live_name(self._log)
        before = [name for name, last in self._heads.items() if last.seq + 1 == head.seq]
        before.sort(key=lambda name: name != self._current)
        is_start = head.seq == 1 and follows(ORIGIN)
        if before != [self._current] or is_other_log:
            name = next((name for name in before if follows(self._heads[name])), "")
            if not name and (is_other_log or (is_start and self._starts.get(self._current, head.hash) != head.hash)):
                name = f"file {len(self._heads) + 1:06d}"
            self._current = name or next(iter(before), self._current)
        if is_start:
            self._starts.setdefault(self._current, head.hash)
        self._heads[self._current], self._log = head, path
        return self._current


def oldest_first(logs: Sequence[Path]) -> list[Path]:
    """Orders logs by their first record's number, so that the parts of one chain can be named in any order."""

    def first_seq(log: Path) -> int:
        path = (*rotated_files(log), log)[0]
        with path.open("rb") as file:
            lines = next((block.lines for block, _ in read_blocks(file, path)), [])
        return next((int(seal[1]) for line in lines if (seal := find_seal(line.strip()))), 0)

    return sorted(logs, key=first_seq)

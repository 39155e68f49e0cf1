"""Reading the latest records of a log, and following new ones."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from guardrails.audit.chain import SEAL_BYTES, find_seal
from guardrails.audit.layout import MAX_LINE_BYTES, rotated_files
from guardrails.audit.read.blocks import Progress, is_same_file, read_blocks
from guardrails.audit.read.collected import find_record, is_collected, is_one_log
from guardrails.audit.reading import parse_block, records
from guardrails.audit.record import Record

TAIL_BYTES = 2**21
POLL_SECONDS = 0.2


def latest(
    logs: Sequence[Path],
    count: int,
    wanted: Callable[[Record], bool],
    on_damage: Callable[[str], object],
    progress: Progress | None = None,
) -> list[Record]:
    """The last `count` wanted records. The whole log is read only if its very end does not hold enough of them."""
    if logs[-1].is_file() and logs[-1].stat().st_size > TAIL_BYTES and is_one_log(logs):
        damage: list[str] = []
        with logs[-1].open("rb") as file:
            file.seek(-TAIL_BYTES, os.SEEK_END)
            file.readline(MAX_LINE_BYTES)
            found = deque(filter(wanted, _records_from(file, logs[-1], damage.append)), count)
        if len(found) == count and not damage:
            return list(found)
    return list(deque(filter(wanted, records(*logs, progress=progress, on_damage=on_damage)), count))


def follow(followers: Sequence["Follower"]) -> Iterator[Record]:
    while True:
        for follower in followers:
            yield from follower.poll()
        time.sleep(POLL_SECONDS)


class Follower:
    """Yields the records written to a log after this object was created, across any number of rotations."""

    def __init__(self, log: Path, on_damage: Callable[[str], object]) -> None:
        self._log = log
        self._is_collected = is_collected(log) or not log.stat().st_size
        # Line numbers are not known when reading starts in the middle of a file.
        self._on_damage = lambda problem: on_damage(f"{log}: {problem.removeprefix(f'{log}:').partition(': ')[2]}")
        self._file: BinaryIO = log.open("rb")
        start = self._file.seek(max(0, log.stat().st_size - MAX_LINE_BYTES))
        self._file.seek(start + self._file.read().rfind(b"\n") + 1)

    def poll(self) -> Iterator[Record]:
        while True:
            successor = self._successor()  # checked first: once a newer file exists, the current one is complete
            if os.fstat(self._file.fileno()).st_size < self._file.tell():
                self._file.seek(0)
            yield from _records_from(self._file, self._log, self._on_damage, self._is_collected)
            if successor is None:
                return
            _skip_copied(self._file, successor)
            self._file.close()
            self._file = successor

    def close(self) -> None:
        self._file.close()

    def _successor(self) -> BinaryIO | None:
        try:
            live = self._log.open("rb")
        except FileNotFoundError:
            return None
        if os.path.sameopenfile(live.fileno(), self._file.fileno()):
            live.close()
            return None
        for path, following in pairwise(rotated_files(self._log)):
            if is_same_file(self._file, path):
                live.close()
                return following.open("rb")
        return live


def _skip_copied(old: BinaryIO, new: BinaryIO) -> None:
    """An erasure replaces a file with one that starts with the same records."""
    old.seek(max(0, old.tell() - SEAL_BYTES))
    seal = find_seal(old.read(SEAL_BYTES).rstrip())
    if not (seal and any(line.rstrip().endswith(seal[0]) for line in new)):
        new.seek(0)


def _records_from(
    file: BinaryIO, path: Path, on_damage: Callable[[str], object], has_other_lines: bool = False
) -> Iterator[Record]:
    """The records from the file's position on. The position is left before an unfinished line."""
    position = file.tell()
    for block, size in read_blocks(file, path):
        position += size
        if has_other_lines:
            block.lines[:] = [(find_record(line) or ("", b""))[1] for line in block.lines]
        yield from parse_block(block, on_damage)
    # Seek to the end first to empty the read buffer, which may hold a partial line that a writer later replaces.
    file.seek(0, os.SEEK_END)
    file.seek(position)

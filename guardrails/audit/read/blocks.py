"""The lines of a log, across its rotated files, a block at a time."""

import atexit
import os
import shutil
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import mkdtemp
from typing import BinaryIO, NamedTuple, TypeAlias

from guardrails.audit.chain import find_seal
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import DEFAULT_NAME, MAX_LINE_BYTES, is_torn, rotated_files
from guardrails.home import home_path, user_path

Source: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], object]
"""Called with the bytes read so far and the total bytes."""

BLOCK_BYTES = 2**18
_OTHER_FORMATS = {b"\x1f\x8b": "compressed; unpack it", b"\xff\xfe": "UTF-16", b"\xfe\xff": "UTF-16"}


class Block(NamedTuple):
    path: Path
    first_line: int
    lines: list[bytes]
    """Without their line endings. Blank lines are empty."""
    ends_torn: bool = False
    """An unfinished record follows: one that is being written, or whose writer was killed."""


def log_paths(sources: Sequence[Source]) -> list[Path]:
    """The logs that `sources` name. No sources means the default log; a folder means the default file name in it."""
    paths = [user_path(source) for source in sources] or [home_path() / DEFAULT_NAME]
    paths = [_copy_of_pipe(path) if str(path) == "-" or path.is_fifo() else path for path in paths]
    paths = [path / DEFAULT_NAME if path.is_dir() else path for path in paths]
    paths = [path.resolve() if path.is_symlink() and path.resolve().is_file() else path for path in paths]
    for path in paths:
        if not path.exists() and not (path.parent.is_dir() and rotated_files(path)):
            advice = "" if sources else "; name one, or set GUARDRAILS_HOME to the folder that holds it"
            raise AuditError(f"there is no decision log at `{path}`{advice}")
    return paths


def _copy_of_pipe(path: Path) -> Path:
    """Commands read their input more than once."""
    copy = Path(mkdtemp(prefix="guardrails-"), "input")
    atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as pipe, copy.open("wb") as out:
        shutil.copyfileobj(pipe, out)
    return copy


def blocks(sources: Sequence[Source], progress: Progress | None = None) -> Iterator[Block]:
    """Every line of each log, oldest file first. A file that is named twice is read once."""
    logs = log_paths(sources)
    paths = {path for log in logs for path in (*rotated_files(log), log)}
    total, done, seen = sum(map(_size, paths)), 0, set()
    for file in (file for log in logs for file in open_files(log)):
        if (path := Path(file.name)) not in seen:
            seen.add(path)
            for block, size in read_blocks(file, path):
                done += size
                if progress:
                    progress(min(done, total), total)
                yield block


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def open_files(log: Path) -> Iterator[BinaryIO]:
    """A log's rotated files and then its live file. Each is closed when the next is asked for."""
    # The live file is opened before the others are listed, so that a rotation meanwhile hides none.
    with _open(log) or nullcontext() as live:
        for path in rotated_files(log):
            if live and is_same_file(live, path):
                break
            if file := _open(path):
                with file:
                    yield file
        if live:
            yield live


def _open(path: Path) -> BinaryIO | None:
    """`None` if rotation or retention has just taken the file away. A broken link is an error."""
    try:
        return path.open("rb")
    except FileNotFoundError:
        if path.is_symlink():
            raise
        return None


def is_same_file(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def read_blocks(file: BinaryIO, path: Path) -> Iterator[tuple[Block, int]]:
    """The blocks from the file's position to its end, each with the number of bytes that it consumed."""
    number = 1
    while data := file.read(BLOCK_BYTES):
        if not data.endswith(b"\n"):
            data += file.readline(MAX_LINE_BYTES)
        size = len(data)
        if number == 1:
            data = _first_bytes(data, path)
        lines = (data.replace(b"\r\n", b"\n") if b"\r" in data else data).split(b"\n")
        last = lines.pop()
        if len(last) >= MAX_LINE_BYTES:
            raise AuditError(
                f"{path}:{number + len(lines)}: a line of over {MAX_LINE_BYTES >> 20} MB is too long to be a record"
            )
        torn = bool(last) and is_torn(last) and not find_seal(last.rstrip())
        if last and not torn:
            lines.append(last)
        yield Block(path, number, lines, torn), size - len(last) * torn
        if last:  # anything read after this would be the rest of that line, not a new one
            return
        number += len(lines)


def _first_bytes(data: bytes, path: Path) -> bytes:
    if other := _OTHER_FORMATS.get(data[:2]):
        raise AuditError(f"`{path}` is not a decision log in its original format: it is {other}")
    return data.removeprefix(BOM_UTF8)

"""The format's version, and the names of the files that make up one log."""

import os
import re
from pathlib import Path

import orjson

VERSION = 1
DEFAULT_NAME = "decisions.jsonl"
LINE_START = b'{"v":%d,"kind":"' % VERSION
HASHED_FIELDS = "hashed_fields"
"""In a record sent to a stream or logger: lists its optional fields, to tell them from any that are added later."""
MAX_LINE_BYTES = 16 * 2**20
"""The longest line that readers accept. It is far longer than any line that is written."""


def rotated_name(log: Path, last_seq: int) -> Path:
    return log.with_name(f"{log.stem}.upto-{last_seq:012d}{log.suffix}")


def live_name(path: Path) -> Path:
    """The path of the log that a rotated file came from. Any other path is returned unchanged."""
    return path.with_name(re.sub(r"(?<=.)\.upto-\d{12}", "", path.name))


def rotated_files(log: Path) -> list[Path]:
    """The log's rotated files, oldest first."""
    pattern = re.compile(rf"{re.escape(log.stem)}\.upto-\d{{12}}{re.escape(log.suffix)}")
    return [log.with_name(name) for name in sorted(os.listdir(log.parent)) if pattern.fullmatch(name)]


def salt_file(log: Path) -> Path:
    return log.with_name(f"{log.name}.salt")


def is_torn(last_line: bytes) -> bool:
    """Whether a last line with no hash and no newline is the result of an interrupted write."""
    written = last_line.rstrip(b"\0")  # after a power cut, a file can end in zeros
    if not LINE_START.startswith(written[: len(LINE_START)]):
        return False
    try:
        orjson.loads(written)
    except orjson.JSONDecodeError:
        return True
    return False  # a partial record is never valid JSON, so something else wrote this line

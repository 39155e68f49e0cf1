"""The host's "changed on disk" notice.

When a file changes after the model has written it, or printed it with `cat` or `grep`, the host sends the model the
changed lines and fires no hook. So the hook watches the same files, and works out what the notice will hold.
"""

import os
import re
import shlex
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from .events import Json
from .session_notes import FILE, READ, SessionNotes

_WRITERS = ("Edit", "MultiEdit", "Write")
_PRINTERS = ("cat ", "nl ", "bat ", "batcat ", "grep ", "egrep ", "fgrep ", "rg ")
_CONTEXT_LINES = 8
_MAX_FILE_BYTES = 4 * 1024 * 1024  # well above what the host will read for a notice


def watch(event: Json, notes: SessionNotes) -> None:
    """After a tool has run: start or stop watching files, as the host does."""
    tool, args, cwd = event["tool_name"], event["tool_input"], event.get("cwd") or ""
    output = event["tool_response"] if isinstance(event["tool_response"], dict) else {}
    if tool == "Bash":
        for name in _printed_files(str(args.get("command"))):
            path = _absolute(name, cwd)
            if _stamp(path) and not (notes.get(FILE, path) or notes.get(READ, path)):
                _remember(path, _lines(path), notes)
    elif isinstance(args.get("file_path"), str):
        path = _absolute(args["file_path"], cwd)
        if tool in _WRITERS:
            text = _written_text(output)
            _remember(path, _lines(path) if text is None else text.encode(errors="replace").splitlines(), notes)
        elif tool == "Read" and output.get("type") == "text":
            notes.put(READ, True, key=path)
            notes.remove(FILE, path)


def _absolute(name: str, cwd: str) -> str:
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(name)))


def _printed_files(command: str) -> Iterator[str]:
    """The operands of each plain `cat` or `grep`. The host watches none that is piped or redirected."""
    for part in re.split(r"&&|[;\n]", command):
        with suppress(ValueError):
            words = shlex.split(part) if part.lstrip().startswith(_PRINTERS) else []
            yield from () if any(re.match(r"\d?[|<>]", word) for word in words) else words[1:]


def _written_text(output: Json) -> str | None:
    """From the event, since a formatter in another hook may have changed the file already."""
    before, old, new = (output.get(field) for field in ("originalFile", "oldString", "newString"))
    if isinstance(before, str) and isinstance(old, str) and isinstance(new, str):
        return before.replace(old, new, -1 if output.get("replaceAll") else 1)
    return content if isinstance(content := output.get("content"), str) else None


def changes(notes: SessionNotes) -> Iterator[tuple[str, str]]:
    """Each watched file that has changed since the last look, with its changed lines and those around them."""
    for note in notes.all(FILE):
        if (stamp := _stamp(path := note["path"])) in (None, note["stamp"]):
            continue
        lines, known = _lines(path), set(note["pairs"])
        shown = {
            near
            for index, pair in enumerate(_pairs(lines))
            if pair not in known
            for near in range(max(index - _CONTEXT_LINES - 1, 0), min(index + _CONTEXT_LINES + 1, len(lines)))
        }
        if shown:
            yield path, b"\n".join(lines[index] for index in sorted(shown)).decode(errors="replace")
        _remember(path, lines, notes, stamp)


def _remember(path: str, lines: list[bytes], notes: SessionNotes, stamp: list[int] | None = None) -> None:
    notes.put(FILE, {"path": path, "stamp": stamp, "pairs": _pairs(lines)}, key=path)


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    is_readable = stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_FILE_BYTES and os.access(path, os.R_OK)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns] if is_readable else None


def _lines(path: str) -> list[bytes]:
    return Path(path).read_bytes().splitlines() if _stamp(path) else []


def _pairs(lines: list[bytes]) -> list[int]:
    """A checksum for each two adjacent lines. Removed and moved lines show as new pairs, and no text is stored."""
    return [zlib.crc32(b"\n".join(pair)) for pair in pairwise([b"\0", *lines, b"\0"])]

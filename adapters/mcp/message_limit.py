"""The limit on one message's size. The SDK applies none over stdio, or to a server's JSON response over HTTP."""

import codecs
import re
from encodings import utf_8
from typing import Any

from pydantic import ValidationError

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
TOO_LARGE = f"is larger than {MAX_MESSAGE_BYTES >> 20} MiB"
STDIO_ENCODING = "guardrails_limited_utf_8"
"""UTF-8 that cuts overlong lines. The encoding is the only part of the SDK's stdio reader that can be replaced."""

_CUT = "\0\0"
"""Stands for the dropped part of a line. No valid JSON contains it."""
_END_SIZE = 200
_ID, _VERSION = r'"id": ?(?:(?P<number>-?\d{1,20})|"(?P<text>[\w.:-]+)")', r'"jsonrpc": ?"2\.0"'
_REQUEST = re.compile(rf'\{{(?:(?:{_VERSION}|{_ID}), ?){{0,2}}"method"')
_FIRST_ID = re.compile(rf"^\{{(?:{_VERSION}, ?)?{_ID}")
_LAST_ID = re.compile(rf"{_ID}(?:, ?{_VERSION})?\}}\s*$")


class _LimitedDecoder(utf_8.IncrementalDecoder):
    """Keeps the start and the end of an overlong line, since one of them holds the message's id."""

    _length, _end = 0, b""

    def decode(self, input: Any, final: bool = False) -> str:
        line, newline, rest = input.partition(b"\n")  # reads are small, so no later line can be too long yet
        self._length += len(line)
        if self._length > MAX_MESSAGE_BYTES:
            self._end = (self._end + line)[-_END_SIZE:]
            input = newline and _CUT.encode() + self._end + newline + rest
        if newline:
            self._length, self._end = len(rest.rpartition(b"\n")[2]), b""
        return super().decode(input, final)


_CODEC = codecs.CodecInfo(codecs.utf_8_encode, utf_8.decode, incrementaldecoder=_LimitedDecoder)
codecs.register({STDIO_ENCODING: _CODEC}.get)


def unreadable_message(error: Exception, is_request: bool) -> tuple[int | str, str] | None:
    """For the SDK's error about a line that it could not parse: its id, and what is wrong with it.

    Requests and responses have separate ids, so `is_request` says which is wanted.
    """
    line = error.errors()[0]["input"] if isinstance(error, ValidationError) else None
    if not isinstance(line, str) or bool(_REQUEST.match(line)) != is_request:
        return None
    if not (found := _FIRST_ID.search(line) or _LAST_ID.search(line[-_END_SIZE:])):
        return None
    problem = TOO_LARGE if _CUT in line else "is not valid JSON, or is nested too deeply"
    return found["text"] or int(found["number"]), problem

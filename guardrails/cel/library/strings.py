"""The string functions of the standard library and of the strings extension. Positions count code points."""

import operator
import string
import unicodedata
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import readable

library = Library()
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_QUOTED = str.maketrans({char: f"\\{name}" for char, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)})
# Unicode's White_Space characters. Python's `strip` would also remove U+001C to U+001F.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

library.add(".contains(string, string) -> bool", operator.contains)
library.add(".startsWith(string, string) -> bool", str.startswith)
library.add(".endsWith(string, string) -> bool", str.endswith)
library.add(".lowerAscii(string) -> string", lambda text: text.lower() if text.isascii() else text.translate(_TO_LOWER))
library.add(".upperAscii(string) -> string", lambda text: text.upper() if text.isascii() else text.translate(_TO_UPPER))
library.add(".lower(string) -> string", str.lower)
library.add(".normalize(string) -> string", lambda text: unicodedata.normalize("NFC", text))
library.add(".trim(string) -> string", lambda text: text.strip(_SPACES))
library.add(".reverse(string) -> string", lambda text: text[::-1])


def _position(text: str, index: int) -> int:
    if not 0 <= index <= len(text):
        raise CelError("the index is out of range")
    return index


@library.define("strings.quote(string) -> string", takes_frame=True)
def _quote(frame: Frame, text: str) -> str:
    frame.spend_on_text(2 * len(text))
    return f'"{text.translate(_QUOTED)}"'


@library.define(".charAt(string, int) -> string")
def _char_at(text: str, index: int) -> str:
    return text[_position(text, index) : index + 1]


@library.define(".indexOf(string, string) -> int", ".indexOf(string, string, int) -> int")
def _index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _position(text, start))


@library.define(".lastIndexOf(string, string) -> int", ".lastIndexOf(string, string, int) -> int")
def _last_index_of(text: str, part: str, latest: int | None = None) -> int:
    return text.rfind(part) if latest is None else text.rfind(part, 0, _position(text, latest) + len(part))


@library.define(".substring(string, int) -> string", ".substring(string, int, int) -> string")
def _substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and start > _position(text, end):
        raise CelError("the range ends before it starts")
    return text[_position(text, start) : end]


@library.define(
    ".replace(string, string, string) -> string", ".replace(string, string, string, int) -> string", takes_frame=True
)
def _replace(frame: Frame, text: str, old: str, new: str, limit: int = -1) -> str:
    if len(new) > len(old):
        frame.spend_on_text(len(text) + len(new) * (text.count(old) if limit < 0 else min(limit, len(text) + 1)))
    return text.replace(old, new, limit)


@library.define(
    ".split(string, string) -> list[string]", ".split(string, string, int) -> list[string]", takes_frame=True
)
def _split(frame: Frame, text: str, separator: str, limit: int = -1) -> list[str]:
    frame.spend(text.count(separator))
    if limit == 0:
        return []
    if separator:
        return text.split(separator, limit - 1 if limit > 0 else -1)
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


@library.define(".join(list) -> string", ".join(list, string) -> string", takes_frame=True)
def _join(frame: Frame, items: list[Any], separator: str = "") -> str:
    parts = [item if type(item) is str else readable(item) for item in items]
    try:
        frame.spend_on_text(sum(map(len, parts)) + (len(separator) + 8) * len(parts))
        return separator.join(parts)
    except TypeError:
        raise CelError("every item must be a string") from None

"""Regular expressions, with RE2's syntax and linear time."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library, Prepared
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.values import NOTHING, Optional

library = Library()
_REFERENCE = re.compile(rb"\\(.?)", re.DOTALL)
_LITERAL_START = re.compile(r"\^([\w/@:=, -]+)(?![?*{])", re.ASCII)
# An alternative can make the start optional, and so can a quantifier that follows flags or an empty quotation.
_UNSURE_START = re.compile(r"\||\(\?[^:]|\\Q")
_STEPS_PER_MATCH = 60


def _encode(text: str) -> bytes:
    """Encode as UTF-8. A lone surrogate cannot be encoded, so it is matched as `?`."""
    return text.encode("utf-8", "replace")


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(_encode(pattern), options)
    except re2.error as error:
        # Drop the text after the colon: it quotes the pattern, which may be user data.
        cause = error.args[0].decode(errors="replace").split(":")[0]
        raise CelError(f"the pattern is not valid RE2 syntax ({cause})") from None


@lru_cache(maxsize=4096)
def _matcher(pattern: str) -> Any:
    """Return a yes/no matcher. An RE2 set with one pattern takes half the time of a search."""
    import re2

    matcher = re2.Set.SearchSet(_compiled(pattern).options)
    matcher.Add(_encode(pattern))
    matcher.Compile()
    return matcher.Match


def required_start(pattern: str) -> str:
    """Text that every match of a valid pattern such as `^ord_[0-9]+` starts with, or `""` if none is known."""
    start = _LITERAL_START.match(pattern)
    try:
        return start[1] if start and not _UNSURE_START.search(pattern) and _compiled(pattern) else ""
    except CelError:
        return ""


def check_pattern(pattern: str) -> None:
    if "\b" in pattern:
        raise CelError('in an ordinary string `\\b` is a backspace, not a word boundary; write a raw string: r"..."')
    _compiled(pattern)


_define = partial(library.define, takes_frame=True, validators={1: check_pattern})


def _matches(frame: Frame, text: str, compiled: tuple[Any, Any]) -> bool:
    frame.spend(_STEPS_PER_MATCH // 3)
    # A set reports no match if it runs out of memory, which only a long text can cause.
    return bool(compiled[0](_encode(text)) if len(text) < 1000 else compiled[1].search(_encode(text)))


_define("matches|.matches(string, string) -> bool")(
    Prepared(lambda frame, pattern: (_matcher(pattern), _compiled(pattern)), _matches)
)


def _each_match(frame: Frame, data: bytes, pattern: str, limit: int = -1) -> Iterator[Any]:
    for match in islice(_compiled(pattern).finditer(data), limit if limit >= 0 else None):
        frame.spend(_STEPS_PER_MATCH)
        yield match


@_define(".findAll(string, string) -> list[string]", ".findAll(string, string, int) -> list[string]")
def _find_all(frame: Frame, text: str, pattern: str, limit: int = -1) -> list[str]:
    return [match[0].decode(errors="replace") for match in _each_match(frame, _encode(text), pattern, limit)]


@_define(".find(string, string) -> string")
def _find(frame: Frame, text: str, pattern: str) -> str:
    return "".join(_find_all(frame, text, pattern, 1))


@_define("regex.extractAll(string, string) -> list[string]")
def _extract_all(frame: Frame, text: str, pattern: str, limit: int = -1) -> list[str]:
    group = _compiled(pattern).groups
    if group > 1:
        raise CelError("the pattern has more than one capturing group")
    found = [match[group] for match in _each_match(frame, _encode(text), pattern, limit)]
    return [part.decode(errors="replace") for part in found if part or not group]


@_define("regex.extract(string, string) -> optional_type[string]")
def _extract(frame: Frame, text: str, pattern: str) -> Optional:
    found = _extract_all(frame, text, pattern, 1)
    return Optional(found[0]) if found else NOTHING


@_define("regex.replace(string, string, string) -> string", "regex.replace(string, string, string, int) -> string")
def _replace(frame: Frame, text: str, pattern: str, replacement: str, limit: int = -1) -> str:
    # The parts alternate between literal text and group references.
    parts = _REFERENCE.split(_encode(replacement))
    if any(name != b"\\" and not (name.isdigit() and int(name) <= _compiled(pattern).groups) for name in parts[1::2]):
        raise CelError("in the replacement, a backslash must be followed by a group's number or another backslash")
    data, pieces, end = _encode(text), [], 0
    for match in _each_match(frame, data, pattern, limit):
        filled = [match[int(part)] or b"" if index % 2 and part != b"\\" else part for index, part in enumerate(parts)]
        frame.spend_on_text(sum(map(len, filled)) + 8 * len(filled))
        pieces += [data[end : match.start()], *filled]
        end = match.end()
    return b"".join([*pieces, data[end:]]).decode(errors="replace") if pieces else text

"""Regular expressions, with RE2's syntax and linear time."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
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
def _matchers(pattern: str) -> tuple[Any, Any]:
    """Tests for a short and for a long text. An RE2 set with one pattern takes half the time of a search."""
    import re2

    compiled = _compiled(pattern)
    matcher = re2.Set.SearchSet(compiled.options)
    matcher.Add(_encode(pattern))
    try:
        matcher.Compile()
    except re2.error:  # a set needs more memory than a search
        return compiled.search, compiled.search
    return matcher.Match, compiled.search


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


def _add(signature: str, apply: Callable[..., Any], prepare: Callable[[str], Any] = _compiled) -> None:
    run = Prepared(lambda frame, pattern: prepare(pattern), apply)
    library.add(signature, run, takes_frame=True, validators={1: check_pattern})


def _matches(frame: Frame, text: str, matchers: tuple[Any, Any]) -> bool:
    frame.spend(_STEPS_PER_MATCH // 3)
    # A set reports no match if it runs out of memory, which only a long text can cause.
    return bool(matchers[len(text) >= 1000](_encode(text)))


def _each_match(frame: Frame, data: bytes, pattern: Any, limit: int) -> Iterator[Any]:
    for match in islice(pattern.finditer(data), limit if limit >= 0 else None):
        frame.spend(_STEPS_PER_MATCH)
        yield match


def _find_all(frame: Frame, text: str, pattern: Any, limit: int = -1) -> list[str]:
    return [match[0].decode(errors="replace") for match in _each_match(frame, _encode(text), pattern, limit)]


def _extract_all(frame: Frame, text: str, pattern: Any, limit: int = -1) -> list[str]:
    if (group := pattern.groups) > 1:
        raise CelError("the pattern has more than one capturing group")
    found = [match[group] for match in _each_match(frame, _encode(text), pattern, limit)]
    return [part.decode(errors="replace") for part in found if part or not group]


def _extract(frame: Frame, text: str, pattern: Any) -> Optional:
    found = _extract_all(frame, text, pattern, 1)
    return Optional(found[0]) if found else NOTHING


def _replace(frame: Frame, text: str, pattern: Any, replacement: str, limit: int = -1) -> str:
    # The parts alternate between literal text and group references.
    parts = _REFERENCE.split(_encode(replacement))
    if any(name != b"\\" and not (name.isdigit() and int(name) <= pattern.groups) for name in parts[1::2]):
        raise CelError("in the replacement, a backslash must be followed by a group's number or another backslash")
    data, pieces, end = _encode(text), [], 0
    for match in _each_match(frame, data, pattern, limit):
        filled = [match[int(part)] or b"" if index % 2 and part != b"\\" else part for index, part in enumerate(parts)]
        frame.spend_on_text(sum(map(len, filled)) + 8 * len(filled))
        pieces += [data[end : match.start()], *filled]
        end = match.end()
    return b"".join([*pieces, data[end:]]).decode(errors="replace") if pieces else text


_add(".find(string, string) -> string", lambda frame, text, pattern: "".join(_find_all(frame, text, pattern, 1)))
_add(".findAll(string, string) -> list[string]", _find_all)
_add(".findAll(string, string, int) -> list[string]", _find_all)
_add("regex.extract(string, string) -> optional_type[string]", _extract)
_add("regex.extractAll(string, string) -> list[string]", _extract_all)
_add("regex.replace(string, string, string) -> string", _replace)
_add("regex.replace(string, string, string, int) -> string", _replace)
_add("matches|.matches(string, string) -> bool", _matches, _matchers)

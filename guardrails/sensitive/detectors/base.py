"""The `Detector` class, and helpers for the two regex engines that detectors use.

RE2 searches whole texts in linear time. Python's `re` only examines the text around a candidate, with anchored or
bounded patterns. Both work on UTF-8 bytes, so they accept any text.

RE2 is called through its compiled module, `_re2`. On short texts the Python wrapper would double the time.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

Span = tuple[int, int]
Check = Callable[[bytes, int, int], Span | None]

# Where a finding may begin: at a word boundary, or after an escape such as `\n` or `%3D` in encoded text.
START = rb"(?:\b|_|\\[nrt]|%[0-9A-F]{2})"

# Four plain words and the start of a fifth. No detector looks back past these, so a stream can be cut before them.
LATIN_PROSE = rb"(?<![^ ])(?:(?:[A-Z]?[a-z]{1,14}|I)(?:'[a-z]{1,2})? ){4}[A-Za-z]"
# The same holds for 66 bytes of words in another script, which is more than the name of a secret or a column can have.
PROSE = rb"(?:%s|[\xc3-\xe1\xe3-\xed](?:[\x80-\xe1\xe3-\xed]| (?! )){65})" % LATIN_PROSE

cached_regex = cache(re.compile)


class Detector:
    """A pattern that finds candidates, and a check that returns the span to mask or rejects the candidate.

    The candidate is the pattern's only group if it has one, else the whole match. `trigger` is a cheaper pattern that
    must match any text with a finding, even when that text is put in double quotes. With `overlaps`, the search resumes
    at the end of the group instead of the end of the match.
    """

    __slots__ = ("check", "kind", "overlaps", "pattern", "trigger")

    def __init__(
        self,
        kind: str,
        pattern: bytes,
        check: Check | None = None,
        trigger: bytes | None = None,
        overlaps: bool = False,
    ) -> None:
        self.overlaps = overlaps
        self.kind = kind
        self.pattern = pattern
        self.check = check
        self.trigger = trigger or pattern

    def search(self, data: bytes, position: int) -> Span | None:
        """The first match of the pattern at or after `position`."""
        span = searcher(self.pattern)(data, position, len(data))[0]
        return span if span[0] >= 0 else None

    def spans(self, data: bytes) -> Iterator[Span | None]:
        """The findings, and `None` for each candidate that is rejected."""
        search, size = searcher(self.pattern), len(data)
        position = covered = 0
        while covered < size and (groups := search(data, position, size))[0][0] >= 0:
            start, end = groups[-1]
            position = end if self.overlaps else groups[0][1]
            if end > covered:
                span = self.check(data, start, end) if self.check else (start, end)
                yield span
                if span:
                    covered = span[1]


def any_of(patterns: list[bytes]) -> Callable[[bytes], list[int]]:
    """Return a function that scans a text once and returns the indexes of the patterns that match."""
    from re2 import _re2

    scan = _re2.Set(_re2.RE2.Anchor.UNANCHORED, _options())
    if any(scan.Add(pattern) < 0 for pattern in patterns) or not scan.Compile():
        raise ValueError("RE2 cannot compile the detectors' triggers")
    return scan.Match  # type: ignore[no-any-return]


def match_before(pattern: bytes, data: bytes, position: int, reach: int = 48) -> re.Match[bytes] | None:
    """The match of `pattern` that ends at `position` and begins at most `reach` bytes earlier."""
    return cached_regex(b"(?:" + pattern + rb")\Z").search(data, max(0, position - reach), position)


def digits(data: bytes) -> str:
    return data.translate(None, NOT_DIGITS).decode()


NOT_DIGITS = bytes(byte for byte in range(256) if not 0x30 <= byte <= 0x39)


@cache
def searcher(pattern: bytes) -> Callable[[bytes, int, int], list[Span]]:
    """A function of a text and a range in it. It returns the first match and its groups, or spans of -1."""
    from re2 import _re2

    regex = _re2.RE2(pattern, _options())
    if not regex.ok():
        raise ValueError(f"RE2 cannot compile a detector: {regex.error()}")
    return partial(regex.Match, _re2.RE2.Anchor.UNANCHORED)


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = 32 * 2**20
    return options


def forget_after_fork(clear: Callable[[], None]) -> None:
    """Call `clear` in a forked child.

    RE2 matches without the GIL under its own locks, which the child could inherit locked.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=clear)


forget_after_fork(searcher.cache_clear)

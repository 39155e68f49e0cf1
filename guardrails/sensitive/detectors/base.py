"""The `Detector` class, and helpers for the two regex engines that detectors use.

RE2 searches whole texts in linear time. Python's `re` only examines the text around a candidate, with anchored or
bounded patterns. Both work on UTF-8 bytes, so they accept any text.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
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

    def search(self, data: bytes, position: int) -> Any:
        return _searcher(self.pattern).search(data, position)

    def spans(self, data: bytes) -> Iterator[Span | None]:
        """The findings, and `None` for each candidate that is rejected."""
        regex = _searcher(self.pattern)
        group = regex.groups
        covered = 0
        for match in _overlapping(regex, data) if self.overlaps else regex.finditer(data):
            start, end = match.span(group)
            if end <= covered:
                continue
            span = self.check(data, start, end) if self.check else (start, end)
            yield span
            if span:
                covered = span[1]
                if covered == len(data):
                    return


def _overlapping(regex: Any, data: bytes) -> Iterator[Any]:
    position = 0
    while match := regex.search(data, position):
        yield match
        position = match.end(1)


def any_of(patterns: list[bytes]) -> Callable[[bytes], list[int] | None]:
    """Return a function that scans a text once and returns the indexes of the patterns that match."""
    import re2

    scan = re2.Set.SearchSet(_options())
    for pattern in patterns:
        scan.Add(pattern)
    scan.Compile()
    return scan.Match  # type: ignore[no-any-return]


def match_before(pattern: bytes, data: bytes, position: int, reach: int = 48) -> re.Match[bytes] | None:
    """The match of `pattern` that ends at `position` and begins at most `reach` bytes earlier."""
    return cached_regex(b"(?:" + pattern + rb")\Z").search(data, max(0, position - reach), position)


def digits(data: bytes) -> str:
    return data.translate(None, NOT_DIGITS).decode()


NOT_DIGITS = bytes(byte for byte in range(256) if not 0x30 <= byte <= 0x39)


@cache
def _searcher(pattern: bytes) -> Any:
    import re2

    # `re2.compile` caches by pattern, so add the process id to get a fresh object after a fork (see
    # `forget_after_fork`).
    return re2.compile(b"%s(?:%d){0}" % (pattern, os.getpid()), _options())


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


forget_after_fork(_searcher.cache_clear)

"""The cells of a CSV file or a printed table whose header names the column: `password`, `Phone`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from guardrails.sensitive.detectors import labels
from guardrails.sensitive.detectors.base import PROSE, Detector, Span, cached_regex

_LONGEST_HEADER = 4_096
_BARS = rb"(?:\||\xe2\x94[\x82\x83])"
WIDE_SEPARATOR = rb"%s|\t|  " % _BARS
"""The separators that prose does not use."""
# For each kind of table: what starts a row, a cell, and what separates cells.
_LAYOUTS = (
    (rb"[ ]*+%s?+" % _BARS, rb"(?:(?!%s)[^\r\n])*+" % _BARS, _BARS),
    *((b"", rb' ?+(?:"(?:[^"]|""){0,4096}+"|[^%s\r\n]*+)' % mark, mark) for mark in (rb"\t", b",", b";")),
    (b"", rb"\S++(?: \S++)*+", rb" {2,}+"),
)
_NAME = rb"""(?:\xef\xbb\xbf)?[ "*]*+(?:[A-Za-z#\x80-\xff][\w .#/()\x80-\xff-]{0,63}+)?[ "*]*+"""
_RULE = rb"(?:[ |:+=-]|\xe2[\x94\x95].)++\r?\n"


@lru_cache(maxsize=64)
def _row(layout: tuple[bytes, bytes, bytes], count: int, wanted: tuple[int, ...]) -> re.Pattern[bytes]:
    """A pattern for a row of `count` cells and any rules above it, with a group for each wanted cell."""
    opening, cell, separator = layout
    cells = separator.join(b"(%s)" % cell if index in wanted else cell for index in range(count))
    return re.compile(rb"(?:%s)*+%s%s(?:%s)?[ ]*+\r?(?:\n|\Z)" % (_RULE, opening, cells, separator))


def _is_prose(line: bytes) -> bool:
    first_cell = cached_regex(WIDE_SEPARATOR).split(line.lstrip(b" "), 1)[0]
    return cached_regex(PROSE).search(first_cell) is not None


def _names(line: bytes) -> tuple[tuple[bytes, bytes, bytes], list[bytes]] | None:
    """The layout and the names of the columns, if `line` can be a header."""
    if _is_prose(line) or b"import " in line:
        return None
    for layout in _LAYOUTS:
        opening, _, separator = layout
        # Lists in source code are indented or end in a separator.
        if not opening and line.startswith((b" ", b"\t", b"#")):
            return None
        names = cached_regex(separator).split(cached_regex(b"^" + opening).sub(b"", line).rstrip())
        if opening and not names[-1]:
            names.pop()
        if len(names) > 1:
            is_header = names[-1] and all(map(cached_regex(_NAME).fullmatch, names))
            return (layout, [name.strip(b' "*') for name in names]) if is_header else None
    return None


class _Columns(Detector):
    def spans(self, data: bytes) -> Iterator[Span | None]:
        done = 0
        while label := self.search(data, done):
            start = data.rfind(b"\n", done, label[0] + 1) + 1 or done
            done = data.find(b"\n", label[1] - 1) + 1
            if not done:
                return
            header = _names(data[start:done]) if done - start <= _LONGEST_HEADER else None
            hints = {n: hint for n, name in enumerate(header[1] if header else ()) if (hint := self._hint(name))}
            if not header or not hints:
                yield None
                continue
            row = _row(header[0], len(header[1]), tuple(hints))
            lines = data[max(0, start - _LONGEST_HEADER) : start].splitlines(keepends=True)[-2:]
            above = [line for line in lines if not cached_regex(_RULE).fullmatch(line)]
            if above and row.fullmatch(above[-1]) and not _is_prose(above[-1]):
                yield None  # a row that holds the word, not a header
                continue
            while (cells := row.match(data, done)) and cells.end() > done:
                done = cells.end()
                for group, hint in enumerate(hints.values(), 1):
                    if (cell := cells[group]).startswith(b"[REDACTED:") and cell.find(b"]") == len(cell) - 1:
                        continue
                    value = cell.strip(b" `").removeprefix(b'"').removesuffix(b'"')
                    if labels.fits(hint, value, is_key=False):
                        first = cells.start(group) + cell.find(value)
                        yield first, first + len(value)

    def _hint(self, name: bytes) -> labels.Hint | None:
        return labels.hint_of(name, (self.kind,))


def _detector(kind: str, ending: bytes) -> Detector:
    separator = rb"(?:[,;\t|]|\xe2\x94[\x82\x83]|  )"
    rest = rb"""%s[^\n{}=:]*[^\n{}=:,]""" % separator
    last = rb"""%s[\w "*]*%s["* ]*\r?""" % (separator, ending)
    return _Columns(kind, rb"""(?:%s["* ]*(?:%s|%s\r?)|%s)\n""" % (ending, rest, _BARS, last))


DETECTORS = tuple(_detector(kind, ending) for kind, ending in labels.ENDINGS.items())

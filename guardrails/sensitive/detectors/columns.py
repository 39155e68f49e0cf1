"""The cells of a CSV file or a printed table whose header names the column: `password`, `Phone`."""

import re
from collections.abc import Iterator
from functools import cache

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


_Layout = tuple[bytes, bytes, bytes]


@cache
def _row_patterns(layout: _Layout) -> tuple[re.Pattern[bytes], ...]:
    """Patterns for the start of a row with any rules above it, for a cell, and for the last cell."""
    opening, cell, separator = layout
    last = rb"(%s)(?:%s)?[ ]*+\r?(?:\n|\Z)" % (cell, separator)
    return tuple(map(re.compile, (b"(?:%s)*+%s" % (_RULE, opening), b"(%s)%s" % (cell, separator), last)))


def _row(layout: _Layout, count: int, data: bytes, position: int) -> list[re.Match[bytes]] | None:
    """The cells of the row at `position`, if it has `count` of them."""
    opening, inner, last = _row_patterns(layout)
    cells, match = list[re.Match[bytes]](), opening.match(data, position)
    while match and len(cells) < count:
        if match := (inner if len(cells) < count - 1 else last).match(data, match.end()):
            cells.append(match)
    return cells if match and match.end() > position else None


def _after_ragged_row(layout: _Layout, count: int, data: bytes, position: int) -> list[re.Match[bytes]] | None:
    """One row with too few or too many cells does not end a table."""
    line = data[position : data.find(b"\n", position, position + _LONGEST_HEADER) + 1]
    is_ragged = cached_regex(layout[2]).search(line) and line.strip() and not _is_prose(line)
    return _row(layout, count, data, position + len(line)) if is_ragged else None


def _is_prose(line: bytes) -> bool:
    first_cell = cached_regex(WIDE_SEPARATOR).split(line.lstrip(b" "), 1)[0]
    return cached_regex(PROSE).search(first_cell) is not None


def _names(line: bytes) -> tuple[_Layout, list[bytes]] | None:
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
            layout, count = header[0], len(header[1])
            earliest = max(0, start - _LONGEST_HEADER)
            second = data.rfind(b"\n", earliest, max(0, data.rfind(b"\n", earliest, max(0, start - 1)))) + 1
            lines = data[max(earliest, second) : start].splitlines(keepends=True)[-2:]
            above = [line for line in lines if not cached_regex(_RULE).fullmatch(line)]
            is_row = above and _row(layout, count, above[-1], 0) and not _is_prose(above[-1])
            if is_row or not _row(layout, count, data, done):
                yield None  # a row that holds the word, or a header with no rows
                continue
            while cells := _row(layout, count, data, done) or _after_ragged_row(layout, count, data, done):
                done = cells[-1].end()
                for column, hint in hints.items():
                    if (cell := cells[column][1]).startswith(b"[REDACTED:") and cell.find(b"]") == len(cell) - 1:
                        continue
                    value = cell.strip(b" `").removeprefix(b'"').removesuffix(b'"')
                    if labels.fits(hint, value, is_key=False):
                        first = cells[column].start() + cell.find(value)
                        yield first, first + len(value)

    def _hint(self, name: bytes) -> labels.Hint | None:
        return labels.hint_of(name, (self.kind,))


def _detector(kind: str, ending: bytes) -> Detector:
    separator = rb"(?:[,;\t|]|\xe2\x94[\x82\x83]|  )"
    rest = rb"""%s[^\n{}=:]*[^\n{}=:,]""" % separator
    last = rb"""%s[\w "*]*%s["* ]*\r?""" % (separator, ending)
    return _Columns(kind, rb"""(?:%s["* ]*(?:%s|%s\r?)|%s)\n""" % (ending, rest, _BARS, last))


DETECTORS = tuple(_detector(kind, ending) for kind, ending in labels.ENDINGS.items())

"""RE2 patterns and globs as the solver's regular expressions."""

import fnmatch
import re
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from guardrails.authoring.diff.smt.limits import LimitError
from guardrails.authoring.diff.smt.solver import MAX_CHARACTER, Solver, Term

Ranges = list[tuple[int, int]]
_parse = import_module("re._parser").parse
_MAX_REPEAT = 256
_SURROGATES = (0xD800, 0xDFFF)
_READ_DIFFERENTLY = re.compile(r"\[:|\{,|\{([0-9]+,)?0[0-9]|\\[0-9]|[\ud800-\udfff]")
"""Python's parser accepts these too, with another meaning than RE2's."""
_CATEGORIES: dict[str, Ranges] = {
    "DIGIT": [(48, 57)],
    "SPACE": [(9, 10), (12, 13), (32, 32)],
    "WORD": [(48, 57), (65, 90), (95, 95), (97, 122)],
}
_OTHER_CASES = {"k": "\u212a", "s": "\u017f"}
_GLOB_PART = re.compile(r"\[!?+\]?+[^\]]*\]|.", re.DOTALL)


class _UnsupportedError(LimitError):
    def __str__(self) -> str:
        return "a pattern cannot be expressed for the solver"


def regex(solver: Solver, pattern: str) -> Term | None:
    """The texts in which RE2 finds the pattern, or `None` if that cannot be expressed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parse(pattern)
        if _READ_DIFFERENTLY.search(pattern) or tree.state.flags & re.MULTILINE:
            return None
        return _Builder(solver, is_re2=True).search(list(tree), tree.state.flags, True, True)
    except (re.error, _UnsupportedError):
        return None


def glob(solver: Solver, pattern: str) -> Term:
    """The texts that `fnmatchcase` accepts."""
    builder = _Builder(solver, is_re2=False)
    parts = []
    for part in _GLOB_PART.findall(pattern):
        if len(part) > 1 or part in "*?":
            parts.append(builder.sequence(_parse(fnmatch.translate(part))[:-1], 0))
        else:
            parts.append(solver.make("STRING_TO_REGEXP", part))
    return builder.join("REGEXP_CONCAT", parts)


def _complement(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in [*sorted(ranges), (MAX_CHARACTER + 1, 0)]:
        gaps += [(start, low - 1)] if low > start else []
        start = max(start, high + 1)
    return gaps


def _in_any_case(ranges: Ranges) -> Ranges:
    if any(high > 127 for _, high in ranges):
        raise _UnsupportedError
    letters = {chr(code).lower() for low, high in ranges for code in range(low, high + 1) if chr(code).isalpha()}
    return ranges + [(ord(each),) * 2 for one in letters for each in one + one.upper() + _OTHER_CASES.get(one, "")]


class _Builder:
    def __init__(self, solver: Solver, is_re2: bool) -> None:
        self._solver = solver
        self._is_re2 = is_re2

    def join(self, kind: str, parts: list[Term]) -> Term:
        if parts:
            return self._solver.make(kind, *parts) if len(parts) > 1 else parts[0]
        return (
            self._solver.make("STRING_TO_REGEXP", "") if kind == "REGEXP_CONCAT" else self._solver.make("REGEXP_NONE")
        )

    def search(self, items: list[Any], flags: int, open_start: bool, open_end: bool) -> Term:
        """Anchors are understood at the ends of the pattern, and of the groups and alternatives that stand there."""
        anchors = [str(value) if str(operation) == "AT" else "" for operation, value in items]
        if open_start and anchors and anchors[0].startswith("AT_BEGINNING"):
            return self.search(items[1:], flags, False, open_end)
        if open_end and anchors and anchors[-1].startswith("AT_END"):
            return self.search(items[:-1], flags, open_start, False)
        for at, is_open in ((0, open_start), (len(items) - 1, open_end)) if items else ():
            operation, value = str(items[at][0]), items[at][1]
            is_group = operation == "SUBPATTERN" and not (value[1] or value[2])
            if is_open and "(AT, " in repr(value) and (is_group or operation == "BRANCH"):
                options = [[*items[:at], *each, *items[at + 1 :]] for each in ([value[3]] if is_group else value[1])]
                return self.join("REGEXP_UNION", [self.search(each, flags, open_start, open_end) for each in options])
        anything = [self._solver.make("REGEXP_ALL")]
        return self.join("REGEXP_CONCAT", [*anything * open_start, self.sequence(items, flags), *anything * open_end])

    def sequence(self, items: Iterable[Any], flags: int) -> Term:
        return self.join("REGEXP_CONCAT", [self._item(str(operation), value, flags) for operation, value in items])

    def _item(self, operation: str, value: Any, flags: int) -> Term:
        make = self._solver.make
        match operation:
            case "BRANCH":
                return self.join("REGEXP_UNION", [self.sequence(each, flags) for each in value[1]])
            case "SUBPATTERN":
                return self.sequence(value[3], (flags | value[1]) & ~value[2])
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = value[0], value[1], self.sequence(value[2], flags)
                is_endless = str(most) == "MAXREPEAT"
                if (least if is_endless else most) > _MAX_REPEAT:
                    raise _UnsupportedError
                rest = [make("REGEXP_STAR", body)] if is_endless else [make("REGEXP_OPT", body)] * (most - least)
                return self.join("REGEXP_CONCAT", [body] * least + rest)
            case "FAILURE" | "ASSERT_NOT" if not self._is_re2:  # how `fnmatch` writes an empty range
                return make("REGEXP_NONE")
            case "ANY":
                ranges = _complement([] if flags & re.DOTALL else [(10, 10)])
            case "LITERAL" | "NOT_LITERAL":
                ranges = self._class([("NEGATE", None)] * (operation != "LITERAL") + [("LITERAL", value)], flags)
            case "IN":
                ranges = self._class([(str(kind), each) for kind, each in value], flags)
            case _:
                raise _UnsupportedError
        if self._is_re2:  # `matches` reads a lone surrogate as `?`
            has_mark = any(low <= ord("?") <= high for low, high in ranges)
            ranges = [*ranges, _SURROGATES] if has_mark else _complement([*_complement(ranges), _SURROGATES])
        parts = [
            make("STRING_TO_REGEXP", chr(low)) if low == high else make("REGEXP_RANGE", chr(low), chr(high))
            for low, high in _complement(_complement(ranges))
        ]
        return self.join("REGEXP_UNION", parts)

    def _class(self, members: list[tuple[str, Any]], flags: int) -> Ranges:
        ranges: Ranges = []
        for kind, value in members:
            if kind != "NEGATE":
                part = [(value, value)] if kind == "LITERAL" else [value]
                part = _CATEGORIES[str(value).rpartition("_")[2]] if kind == "CATEGORY" else part
                if part[0][1] >= MAX_CHARACTER:
                    raise _UnsupportedError
                part = _in_any_case(part) if flags & re.IGNORECASE else part
                ranges += _complement(part) if kind == "CATEGORY" and "NOT" in str(value) else part
        return _complement(ranges) if members[0][0] == "NEGATE" else ranges

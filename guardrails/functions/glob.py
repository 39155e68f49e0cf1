"""Glob patterns, matched in time proportional to the text."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

MAX_PATTERN_LENGTH = 4_096


class Globs:
    """A list of patterns. Those like `name`, `name*` and `*name` take the same time however many there are."""

    def __init__(self, patterns: str | Sequence[str]) -> None:
        self._whole: set[str] = set()
        self._starts: dict[int, set[str]] = {}
        self._ends: dict[int, set[str]] = {}
        self._others: list[str] = []
        for pattern in map(composed, checked_patterns(patterns)):
            start, star, end = pattern.partition("*")
            if "?" in pattern or "[" in pattern or "*" in end or (start and end):
                self._others.append(pattern)
            elif not star:
                self._whole.add(pattern)
            else:
                (self._ends if end else self._starts).setdefault(len(end or start), set()).add(end or start)

    def match(self, text: str) -> bool:
        """Whether the whole text matches one. `*` and `**` match any characters, slashes and line breaks too."""
        text = composed(text)
        return (
            text in self._whole
            or any(text[:length] in starts for length, starts in self._starts.items())
            or any(text[-length:] in ends for length, ends in self._ends.items())
            or any(_name_matches(text, pattern) for pattern in self._others)
        )


def composed(text: str) -> str:
    """One spelling for a letter with an accent, which Unicode can write as one character or as two."""
    return normalize("NFC", text)


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def one_or_many(value: str | Sequence[str], what: str) -> Sequence[str]:
    """Accept an argument that is one string or a list of strings. `what` names it in the error."""
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{what} must be a string or a list of strings")
    return value


def checked_patterns(patterns: str | Sequence[str]) -> Sequence[str]:
    patterns = one_or_many(patterns, "a pattern")
    if any(len(pattern) > MAX_PATTERN_LENGTH for pattern in patterns):
        raise ValueError(f"a pattern is longer than {MAX_PATTERN_LENGTH:,} characters")
    return patterns


def names_match(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Match a path component by component. The pattern `**` matches zero or more components."""
    name = pattern = 0
    retry: tuple[int, int] | None = None  # only the last `**` ever needs backtracking
    while name < len(names):
        if pattern < len(patterns) and patterns[pattern] == "**":
            pattern += 1
            retry = name + 1, pattern
        elif pattern < len(patterns) and _name_matches(names[name], patterns[pattern]):
            name += 1
            pattern += 1
        elif retry:
            name, pattern = retry
            retry = name + 1, pattern
        else:
            return False
    return all(rest == "**" for rest in patterns[pattern:])


def _name_matches(name: str, pattern: str) -> bool:
    """Match one component.

    Common patterns avoid compiling a regex, which is slow for a process that checks one call.
    """
    if not (name.isascii() and pattern.isascii()):
        name, pattern = composed(name), composed(pattern)
    if "?" in pattern or "[" in pattern or pattern.count("*") > 1:
        return fnmatchcase(name, pattern)
    start, star, end = pattern.partition("*")
    return len(name) >= len(pattern) - 1 and name.startswith(start) and name.endswith(end) if star else name == pattern

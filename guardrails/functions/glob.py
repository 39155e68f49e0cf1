"""Glob patterns, matched in time proportional to the text."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from guardrails.functions.values import one_or_many

MAX_PATTERN_LENGTH = 4_096


def glob_match(text: str, patterns: str | Sequence[str]) -> bool:
    """Whether the whole text matches a pattern. `*` and `**` match any characters, slashes and line breaks too."""
    return any(fnmatchcase(text, pattern) for pattern in checked_patterns(patterns))


def checked_patterns(patterns: str | Sequence[str]) -> Sequence[str]:
    patterns = one_or_many(patterns, "a pattern")
    if any(len(pattern) > MAX_PATTERN_LENGTH for pattern in patterns):
        raise ValueError(f"a pattern is longer than {MAX_PATTERN_LENGTH:,} characters")
    return patterns


def names_match(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Match a path name by name. The pattern `**` stands for any number of names, or none."""
    name = pattern = 0
    retry: tuple[int, int] | None = None  # only the latest `**` ever needs to take more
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
    """The usual shapes of pattern need no regex, whose compiling would weigh on a process that judges one call."""
    if "?" in pattern or "[" in pattern or pattern.count("*") > 1:
        return fnmatchcase(name, pattern)
    start, star, end = pattern.partition("*")
    return len(name) >= len(pattern) - 1 and name.startswith(start) and name.endswith(end) if star else name == pattern

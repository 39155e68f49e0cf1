"""Matches commands against patterns such as `git push --force`, in any spelling and order of their flags."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from guardrails.functions.glob import checked_patterns, names_match
from guardrails.functions.shell.commands.command_list import Command, Shell


class _Pattern(NamedTuple):
    name: str
    operands: list[str]
    flags: list[str]
    absent: list[str]


def runs(script: Shell, patterns: str | Sequence[str]) -> bool:
    """Whether any command of the script matches any of the patterns."""
    parsed = [_parse(pattern) for pattern in checked_patterns(patterns)]
    try:
        for command in script["commands"]:
            names = [command["name"].lower()]
            if names[0].startswith("python"):
                names += command["options"].get("-m", [])
            if any(_matches(command, name, pattern) for name in names for pattern in parsed):
                return True
    except (KeyError, TypeError):
        raise ValueError("`runs` must be called on the result of `shell`") from None
    return False


@lru_cache(maxsize=4096)
def _parse(text: str) -> _Pattern:
    name, *words = text.split() or [""]
    if not name or name.startswith(("-", "!")):
        raise ValueError("a command pattern must start with the name of a program")
    return _Pattern(
        name.lower(),
        [*(word.lower() for word in words if not word.startswith(("-", "!-"))), "**"],
        [word for word in words if word.startswith("-")],
        [word[1:] for word in words if word.startswith("!-")],
    )


def _matches(command: Command, name: str, pattern: _Pattern) -> bool:
    # Try equality first, so that a process that checks one call need not compile every pattern.
    return (
        (name == pattern.name or (not pattern.name.replace("-", "").isalnum() and fnmatchcase(name, pattern.name)))
        and all(_has(command, flag) for flag in pattern.flags)
        and not any(_has(command, flag) for flag in pattern.absent)
        and names_match([operand.lower() for operand in command["args"]], pattern.operands)
    )


def _has(command: Command, flag: str) -> bool:
    flag, equals, wanted = flag.partition("=")
    if equals:
        return any(fnmatchcase(value.lower(), wanted.lower()) for value in command["options"].get(flag, ()))
    return flag in command["flags"]

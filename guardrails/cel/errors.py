"""Errors from compiling and evaluating expressions."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from guardrails.errors import GuardrailsError


class CelError(GuardrailsError):
    """An expression could not be compiled or evaluated. The message never quotes a variable's value."""


class Finding(NamedTuple):
    """An error or warning about the characters from `start` to `end` of an expression."""

    message: str
    start: int
    end: int
    help: str | None = None
    is_error: bool = True


class CelSyntaxError(CelError):
    """The text is not an expression. `line` and `column` count from 1."""

    def __init__(self, finding: Finding, source: str) -> None:
        self.finding = finding
        self.line = source.count("\n", 0, finding.start) + 1
        self.column = finding.start - source.rfind("\n", 0, finding.start)
        advice = f"; {finding.help}" if finding.help else ""
        super().__init__(f"{self.line}:{self.column}: {finding.message}{advice}")


class Failure:
    """An evaluation error as a value, so that `&&` and `||` can absorb it with no exception handling."""

    __slots__ = ("message",)

    def __init__(self, message: str) -> None:
        self.message = message


def suggest(name: str, known: Iterable[str]) -> str | None:
    """Return a "did you mean" hint with the closest match to `name` in `known`, if there is one."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.65)
    return f"did you mean `{by_lowercase[close[0]]}`?" if close else None

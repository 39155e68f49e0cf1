"""Mistakes in a policy, and how they are shown."""

from collections.abc import Iterable
from typing import NamedTuple

from guardrails.errors import ReportedError
from guardrails.terminal import printable

_SHOWN_WIDTH = 140


class Problem(NamedTuple):
    """One mistake. `line` and `column` count from 1, and are 0 when it concerns a whole file."""

    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    width: int = 1
    source_line: str = ""
    help: str | None = None
    severity: str = "error"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        lines = [printable(f"{place}{': ' if place else ''}{self.severity}: {self.message}")]
        margin = " " * (len(str(self.line)) + 2)
        if self.line:
            start = max(0, self.column - 1 - _SHOWN_WIDTH // 2) if len(self.source_line) > _SHOWN_WIDTH else 0
            shown = self.source_line[start : start + _SHOWN_WIDTH].replace("\t", " ")
            at = self.column - 1 - start
            carets = "^" * max(1, len(printable(shown[at : at + self.width])))
            lines += [f"  {self.line} | {printable(shown)}", f"{margin} | {' ' * len(printable(shown[:at]))}{carets}"]
        if self.help:
            lines.append(f"{margin} = help: {printable(self.help)}")
        return "\n".join(lines)


class PolicyError(ReportedError):
    """Policies could not be loaded. `problems` has every mistake that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


class PolicyWarning(UserWarning):
    """Something is wrong with a policy that is already in force."""


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    """Sort by location and drop duplicates, which arise because a rule is checked per hook and a def per rule."""
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line, problem.column))


def raise_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise PolicyError(errors)

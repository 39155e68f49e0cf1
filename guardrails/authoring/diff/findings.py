"""The result of a comparison."""

from dataclasses import dataclass, field
from typing import NamedTuple

from guardrails.authoring.diff.trials import Example
from guardrails.authoring.diff.versions import Version
from guardrails.policy.source.located import Located


class Subject(NamedTuple):
    """The rule, tracker or key that a finding is about."""

    name: str
    file: str
    line: int
    is_removed: bool = False
    """Whether the place is in the old version, since the new one has none."""

    @classmethod
    def at(cls, name: str, place: Located, is_removed: bool = False) -> "Subject":
        problem = place.problem("")
        return cls(name, problem.file, problem.line, is_removed)


class Finding(NamedTuple):
    """`looser` always has an example. `stricter` may lack one, and `unknown` has a `doubt` instead."""

    verdict: str
    subject: Subject
    example: Example | None = None
    doubt: str = ""


@dataclass
class Comparison:
    old: Version
    new: Version
    findings: list[Finding] = field(default_factory=list)
    scenarios: int = 0
    """The number of hooks and tools at which the rules differ."""

    def of(self, verdict: str) -> list[Finding]:
        return [each for each in self.findings if each.verdict == verdict]

    @property
    def verdict(self) -> str:
        return next((each for each in ("looser", "unknown", "stricter") if self.of(each)), "same")

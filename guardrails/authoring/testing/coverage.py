"""Rule coverage: which rules the tests have shown to match, and shown not to match."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from guardrails.authoring.testing.expectations import is_unjudged
from guardrails.authoring.testing.suites import Suite
from guardrails.engine.decide.plans import RuleIndex
from guardrails.events import Decision
from guardrails.policy.files import policy_files
from guardrails.policy.problems import PolicyError
from guardrails.policy.rules import Rule
from guardrails.policy.source.field_types import validate
from guardrails.policy.source.located import Located, Source
from guardrails.policy.source.models import PolicyModel
from guardrails.policy.source.yaml_reader import read_yaml


@dataclass
class RuleCoverage:
    rule: str
    file: str
    line: int
    has_condition: bool
    matched: bool = False
    not_matched: bool = False

    @property
    def missing(self) -> list[str]:
        """The outcomes that no test has shown."""
        return ["matched"] * (not self.matched) + ["not matched"] * (self.has_condition and not self.not_matched)


class Coverage:
    """Rules are identified by file and position, not by name or vars, so several test files can cover one rule."""

    def __init__(self) -> None:
        self._rules: dict[tuple[str, int], RuleCoverage] = {}

    @property
    def rules(self) -> list[RuleCoverage]:
        return sorted(self._rules.values(), key=lambda each: (each.file, each.line))

    @property
    def percent(self) -> float:
        """A rule with a condition has two outcomes to cover; a rule without one has only one."""
        wanted = sum(1 + each.has_condition for each in self._rules.values())
        return 100 * (1 - sum(len(each.missing) for each in self._rules.values()) / wanted) if wanted else 100.0

    def include_suite(self, suite: Suite) -> None:
        """Add the suite's rules. Packs that are only included are skipped, since they have their own tests."""
        for index in dict.fromkeys(suite.indexes):
            for rule in index.policies.rules:
                file = rule.policy.document.file
                if not file.is_pack or file.root.source.name in suite.sources:
                    self._include(file.identity, rule.name, rule.place)

    def include_folder(self, folder: Path) -> None:
        """Add every policy in `folder`, so that untested ones lower the coverage. Other YAML files are skipped."""
        known = {identity for identity, _ in self._rules}
        for path in policy_files(folder):
            if (identity := os.path.realpath(path)) not in known:
                with suppress(PolicyError):
                    root = read_yaml(Source.read(path))
                    model = validate(PolicyModel, root)
                    for rule, place in zip(model.rules, root.at("rules").items(), strict=False):
                        self._include(identity, f"{model.name or path.stem}/{rule.id}", place)

    def _include(self, identity: str, name: str, place: Located) -> None:
        if (identity, place.start) not in self._rules:
            has_condition = not place.children.keys().isdisjoint(("when", "when_python"))
            line = place.problem("").line
            self._rules[identity, place.start] = RuleCoverage(name, place.source.name, line, has_condition)

    def count(self, index: RuleIndex, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if is_unjudged(decision.cause, decision.rules) or (decision.answer and not decision.answer.approved):
                continue
            for rule in index.triggers(decision.hook, decision.tool):
                seen = self._rules.get((rule.policy.document.file.identity, rule.place.start))
                if seen is not None and isinstance(rule, Rule):
                    judged = decision.shadow or decision if rule.shadow else decision
                    if rule.name not in judged.rules:
                        seen.not_matched = True
                    elif all(failure.rule != rule.name for failure in judged.failures):
                        seen.matched = True

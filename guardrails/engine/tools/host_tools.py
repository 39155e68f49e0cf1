"""Checking rules against the tools that hosts turn out to have, after the policies are already in force."""

from collections.abc import Iterable, Mapping
from typing import Any

from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Effect
from guardrails.policy.lint.tool_names import misspelt_arguments, misspelt_tools, name_problems
from guardrails.policy.loader import PolicySet
from guardrails.policy.problems import Problem, in_order
from guardrails.policy.rules import Trigger


class HostTools:
    """One guard may serve several agents, so a tool name that no host has registered yet is not an error by itself."""

    def __init__(self, declared: Mapping[str, ToolSchema] | None) -> None:
        self._parameters: dict[str, Any] = {name: schema.parameters for name, schema in (declared or {}).items()}
        self._mistakes: dict[str, list[str]] = {}
        self._reported: set[Problem] = set()

    def add(self, schemas: Iterable[ToolSchema]) -> bool:
        """Whether any of them is new or changed."""
        added = {schema.name: schema for schema in schemas}
        new = [schema for name, schema in added.items() if self._parameters.get(name) != schema.parameters]
        self._parameters = self._parameters | {schema.name: schema.parameters for schema in new}
        self._mistakes = self._mistakes | {schema.name: schema.mistakes for schema in new}
        return bool(new)

    def problems(self, policies: PolicySet) -> list[Problem]:
        """What the tools show to be wrong: every error, and the warnings about names."""
        if not self._parameters:
            return []
        errors = [each for each in policies.check(self._parameters, complete=False) if each.severity == "error"]
        names = [each for policy in policies.policies for each in name_problems(policy, self._parameters, False)]
        mistakes = (mistake for each in self._mistakes.values() for mistake in each)
        ignored = [Problem(mistake, help="the guard does not enforce it", severity="warning") for mistake in mistakes]
        return in_order([*errors, *names, *ignored])

    def unreported(self, problems: list[Problem]) -> list[Problem]:
        fresh = [problem for problem in problems if problem not in self._reported]
        self._reported.update(fresh)
        return fresh

    def refusals(self, policies: PolicySet) -> dict[str, str]:
        """By tool: why it is denied until a rule that misspells its name, or one of its arguments, is fixed."""
        triggers: list[Trigger] = [
            rule for rule in policies.rules if not rule.shadow and rule.effect is not Effect.ALLOW
        ]
        triggers += [source for source in policies.sources if not source.tracker.shadow]
        return {
            tool: f"{trigger.name} names `{written}`, which looks like a misspelling of {what}"
            for find, what in ((misspelt_arguments, "an argument of this tool"), (misspelt_tools, "this tool's name"))
            for trigger in (triggers if self._parameters else ())
            for written, tool in find(trigger, self._parameters)
        }

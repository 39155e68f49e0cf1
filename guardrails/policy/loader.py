"""Load a set of policies. Guards and all commands load them through this module."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guardrails.cel.check.json_schemas import type_of_schema
from guardrails.events import Effect, strongest
from guardrails.functions.registry import policy_library
from guardrails.policy.compile.builder import PolicyBuilder
from guardrails.policy.lint.tool_names import name_problems, spelling_problems
from guardrails.policy.lint.type_check import PolicyChecker, unreachable_asks
from guardrails.policy.masks import OUTPUT_HOOKS, masked_kinds
from guardrails.policy.placeholders import Placeholders, Setting, read_settings
from guardrails.policy.problems import PolicyError, Problem, in_order, raise_errors
from guardrails.policy.rules import Policy, Rule
from guardrails.policy.source.includes import IncludeResolver

if TYPE_CHECKING:
    from guardrails.sensitive import Kind


class PolicySet:
    """Policies that are in force together."""

    def __init__(self, policies: list[Policy], placeholder_settings: Sequence[Setting] = ()) -> None:
        self.placeholder_settings = placeholder_settings
        self.policies = policies
        self.rules = [rule for policy in policies for rule in policy.rules]
        self.sources = [source for policy in policies for source in policy.sources]
        self.trackers = [tracker for policy in policies for tracker in policy.trackers.values()]
        self.files = list(dict.fromkeys(policy.document.file.path for policy in policies))
        self.warnings: list[Problem] = []
        self.functions: list[str] = []
        """The names of the application's functions."""
        self.has_own_kinds = False
        documents = [policy.document for policy in policies]
        content = [(each.name, each.vars, each.shadow, each.file.root.value) for each in documents]
        self.digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:32]
        """A hash of the policies' content. Comments, layout, encoding and file locations do not affect it."""
        self.revision: str | None = None
        """The application's label for this content, such as a commit."""

    @property
    def placeholders(self) -> Placeholders | None:
        enforced = [each for each in self.placeholder_settings if not each.document.shadow]
        return Placeholders(enforced) if enforced else None

    @cached_property
    def is_shadow_only(self) -> bool:
        """Whether something is in shadow, and nothing is enforced."""
        is_enforced = self.default() is not Effect.ALLOW or not all(rule.shadow for rule in self.rules)
        is_enforced |= self.placeholders is not None
        return not is_enforced and bool(self.rules or any(policy.document.shadow for policy in self.policies))

    @cached_property
    def asks(self) -> bool:
        return self.default() is Effect.ASK or any(rule.effect is Effect.ASK for rule in self.rules)

    @cached_property
    def masks(self) -> dict[Rule, frozenset[str] | None]:
        """For each rule on the model's output: the kinds that it masks, or `None` if it holds a streamed answer."""
        rules = [rule for rule in self.rules if any(hook in OUTPUT_HOOKS for hook in rule.hooks)]
        # With placeholders, `after_model` rules see values that are then concealed again, which takes the whole text.
        whole = [rule for rule in rules if "after_model" in rule.hooks and self._has_placeholders(rule.shadow)]
        return {rule: None if rule in whole else masked_kinds(rule, self.has_own_kinds) for rule in rules}

    def _has_placeholders(self, with_shadow: bool) -> bool:
        return any(with_shadow or not each.document.shadow for each in self.placeholder_settings)

    def default(self, with_shadow: bool = False) -> Effect:
        """The strictest `default`."""
        defaults = [policy.default for policy in self.policies if with_shadow or not policy.document.shadow]
        return strongest(*defaults)

    def check(self, tools: Mapping[str, Any], complete: bool) -> list[Problem]:
        """Return all errors and warnings. `tools` has each tool's JSON Schema; `complete` means there are no others."""
        types = {name: type_of_schema(schema) for name, schema in tools.items()}
        problems = list(unreachable_asks(self.rules)) if self.default() is Effect.DENY else []
        if self.default(with_shadow=True) is Effect.ALLOW:
            allows = [rule.place.at("effect") for rule in self.rules if rule.effect is Effect.ALLOW]
            message = "an `allow` rule only overrides `default`, and every call is allowed by default"
            problems += [
                place.problem(message, "add `default: deny` or `default: ask`", "warning") for place in allows[:1]
            ]
        for policy in self.policies:
            problems += PolicyChecker(policy, types, complete).problems()
            problems += name_problems(policy, tools, complete) if tools or complete else ()
        problems += [problem for each in self.placeholder_settings for problem in each.problems(tools, complete)]
        problems += () if complete else spelling_problems(self.policies, tools)
        return in_order(problems)


def load_policies(
    sources: Sequence[str | os.PathLike[str]],
    tools: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    base: Path | None = None,
    check: bool = True,
    kinds: Sequence["Kind"] = (),
) -> PolicySet:
    """Load and check policies. Raises `PolicyError` listing every mistake.

    `tools` has the JSON Schema of every tool. Relative paths start from `base`. Without `check`, an expression that
    is wrong, or calls a function that was not given, fails only when it is evaluated.
    """
    if not sources:
        raise PolicyError([Problem("no policy was given", help="name a file, a folder or `pack:NAME`")])
    resolver = IncludeResolver(base or Path.cwd())
    resolver.resolve(sources)
    problems, library, order = resolver.problems, policy_library(functions or {}, kinds), count()
    settings = read_settings(resolver.documents, kinds, problems)
    loaded = PolicySet([PolicyBuilder(each, library, problems, order).build() for each in resolver.documents], settings)
    problems += loaded.check(tools or {}, complete=tools is not None) if check else []
    raise_errors(problems)
    loaded.warnings, loaded.functions = in_order(problems), list(functions or ())
    loaded.has_own_kinds = bool(kinds)
    return loaded

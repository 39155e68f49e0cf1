"""What an adapter may ask about the rules in force. The answers follow reloads, so do not keep them."""

from guardrails.engine.core import GuardCore
from guardrails.engine.decide.plans import RuleIndex
from guardrails.events import HOOKS, Effect
from guardrails.policy.lint.tool_names import misspelt_tools
from guardrails.policy.rules import Rule, TrackerSource, Trigger

TOOL_HOOKS = frozenset(name for name, hook in HOOKS.items() if hook.has_tool)
MODEL_HOOKS = frozenset(HOOKS) - TOOL_HOOKS


class RuleQueries:
    guard: GuardCore

    @property
    def hooks(self) -> frozenset[str]:
        """The hooks that have rules or feed trackers."""
        return self.guard._active.runner.index.hooks

    def has_rules(self, hook: str, tool: str | None = None) -> bool:
        """Whether any rule or tracker applies at `hook`, to `tool` if one is named. Shadow rules count."""
        index = self.guard._active.runner.index
        return hook in index.hooks and (tool is None or index.plan(hook, tool).has_rules)

    def enforces(self, hook: str, tool: str | None = None) -> bool:
        """Whether anything but shadow rules would be lost if this hook were skipped."""
        if self.has_placeholders(hook):
            return True
        if hook == "before_tool":
            plan = self.guard._index.plan(hook, tool)
            if plan.default is not Effect.ALLOW or plan.refusal:
                return True
        triggers = self.guard._index.triggers(hook, tool)
        counts = any(isinstance(each, TrackerSource) and not each.tracker.shadow for each in triggers)
        return counts or bool(self._enforced(hook, tool))

    @property
    def holds_output(self) -> bool:
        """Whether the model's text may be refused or changed, and so must not be streamed before it is judged."""
        return self.guard._active.runner.index.derived(_holds_output)

    @property
    def holds_stream(self) -> bool:
        """Whether a rule does more than mask the model's text, so that none of it can be shown early."""
        return any(kinds is None and not rule.shadow for rule, kinds in self.guard._index.policies.masks.items())

    def may_ask(self, tool: str) -> bool:
        return Effect.ASK in {self._default, *(rule.effect for rule in self._enforced("before_tool", tool))}

    @property
    def asks(self) -> bool:
        """Whether any call may be asked about."""
        return self.guard._index.policies.asks

    def always_denies(self, tool: str) -> bool:
        """True only if no call to the tool can go ahead, so that a host may hide it."""
        rules = self._enforced("before_tool", tool)
        if any(rule.effect is Effect.DENY and rule.condition is None for rule in rules):
            return True
        return self._default is Effect.DENY and all(rule.effect is not Effect.ALLOW for rule in rules)

    def may_change_result(self, tool: str) -> bool:
        """Whether a successful result may no longer fit the tool's output schema."""
        return self.has_placeholders("after_tool") or any(
            rule.effect is Effect.REWRITE and (rule.respond or hook == "after_tool")
            for hook in TOOL_HOOKS
            for rule in self._enforced(hook, tool)
        )

    def may_change_args(self, tool: str) -> bool:
        return any(rule.edits for rule in self._enforced("before_tool", tool))

    def misspells(self, tool: str) -> bool:
        """Whether a rule names something that looks like a misspelling of `tool`. Cheaper than `register_tools`."""
        return any(any(misspelt_tools(trigger, {tool: {}})) for trigger in self._triggers)

    @property
    def reads_session(self) -> bool:
        is_read = any(path[0] == "session" for trigger in self._triggers for path in trigger.references)
        return is_read or self.guard._index.placeholders is not None

    @property
    def policy_names(self) -> list[str]:
        """What tells this guard from another, in any process."""
        return sorted(self.guard._active.runner.names)

    @property
    def _default(self) -> Effect:
        return self.guard._index.policies.default()

    @property
    def _triggers(self) -> list[Trigger]:
        return [*self.guard._index.policies.rules, *self.guard._index.policies.sources]

    def has_placeholders(self, hook: str) -> bool:
        """Whether values and placeholders are swapped at `hook`."""
        return (placeholders := self.guard._index.placeholders) is not None and hook in placeholders.hooks

    def _enforced(self, hook: str, tool: str | None = None) -> list[Rule]:
        return [each for each in self.guard._index.triggers(hook, tool) if isinstance(each, Rule) and not each.shadow]


def _holds_output(index: RuleIndex) -> bool:
    has_placeholders = index.placeholders is not None and "after_agent" in index.placeholders.hooks
    return has_placeholders or not all(rule.shadow for rule in index.policies.masks)

"""The rule index: for each hook and tool, a plan that holds only what applies there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from guardrails.cel.codegen.compiler import Evaluate, compile_conditions
from guardrails.cel.syntax.nodes import Literal
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import HOOKS, RESULT_PART, Effect
from guardrails.policy.loader import PolicySet
from guardrails.policy.placeholders import Placeholders
from guardrails.policy.rules import PolicyTracker, Rule, TrackerSource, Trigger

MAX_CACHED_PLANS = 16_384
"""For each hook. A model can invent tool names without end."""
_ALWAYS = Literal(0, 0, True)
_Trigger = TypeVar("_Trigger", bound=Trigger)
_Value = TypeVar("_Value")


class Plan:
    """`blocking_rules` and `allows` list `(rule, result)` for each of their rules whose condition is not false."""

    hook: str
    tool: str | None = None
    blocking_rules: Evaluate
    """The `deny` and `ask` rules."""
    allows: Evaluate
    rewrites: list[Rule]
    default: Effect
    sources: Sequence[TrackerSource] = ()
    trackers: Sequence[PolicyTracker] = ()
    """All that it may read or add to."""
    needs_state = False
    """Whether anything that is enforced depends on the store."""
    shadow: "Plan | None" = None
    """The same, with shadow rules enforced."""
    schema: ToolSchema | None = None
    refusal: str | None = None
    """Why every call is denied."""
    only_blocking_rules = False
    """Whether an event that matches none of `blocking_rules` is allowed with no further work."""
    logged = False
    is_quick = False
    """Whether its last small event was decided quickly enough for an event loop."""
    is_shadow_only = False
    """Whether the policies enforce nothing at all, so that even arguments that do not fit are only logged."""
    has_rules = False
    placeholders: Placeholders | None = None
    has_triggers = False
    """As `has_rules`, with placeholders not counted."""


class RuleIndex:
    """Plans are made, and their conditions compiled, when they are first asked for."""

    def __init__(
        self,
        policies: PolicySet,
        schemas: Mapping[str, ToolSchema] | None = None,
        refusals: Mapping[str, str] | None = None,
    ) -> None:
        self.policies = policies
        self.plans: dict[str, dict[str | None, Plan]] = {hook: {} for hook in (*HOOKS, RESULT_PART)}
        self._schemas = schemas or {}
        self._refusals = refusals or {}
        self._compiled: dict[tuple[Rule, ...], Evaluate] = {}
        self._triggers: dict[tuple[str, str | None], list[Trigger]] = {}
        for trigger in chain(policies.rules, policies.sources):
            for hook in trigger.hooks:
                for name in trigger.tools.names if trigger.tools and not trigger.tools.globs else [None]:
                    self._triggers.setdefault((hook, name), []).append(trigger)
        self._selective = {
            hook: [trigger for trigger in triggers if trigger.tools is not None or trigger.except_tools is not None]
            for (hook, name), triggers in self._triggers.items()
            if name is None
        }
        self._unnamed: dict[tuple[object, ...], Plan] = {}
        self._derived: dict[object, Any] = {}
        self.placeholders = policies.placeholders
        self.hooks = frozenset(hook for hook, _ in self._triggers).union(getattr(self.placeholders, "hooks", ()))
        """The hooks that have rules, feed trackers or apply placeholders."""

    def plan(self, hook: str, tool: str | None = None) -> Plan:
        cached = self.plans[hook]
        plan = cached.get(tool)
        if plan is None:
            if len(cached) >= MAX_CACHED_PLANS:
                cached.clear()
            plan = cached[tool] = self._build_or_copy(hook, tool)
        return plan

    def _build_or_copy(self, hook: str, tool: str | None) -> Plan:
        """Tools that no rule names get the same plan if the same globs cover them, so a new name costs little."""
        is_named = (hook, tool) in self._triggers or tool in self._schemas or tool in self._refusals
        if tool is None or is_named or hook == RESULT_PART:
            return self._build(hook, tool)
        key = hook, *[trigger for trigger in self._selective.get(hook, ()) if trigger.covers(tool)]
        if (shared := self._unnamed.get(key)) is None:
            if len(self._unnamed) >= MAX_CACHED_PLANS:
                self._unnamed.clear()
                self._compiled.clear()
            shared = self._unnamed[key] = self._build(hook, tool)
            return shared
        plan = copy(shared)
        plan.tool = tool
        return plan

    def derived(self, compute: Callable[["RuleIndex"], _Value]) -> _Value:
        """`compute(self)`, cached until a reload replaces this index."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        value: _Value = self._derived[compute]
        return value

    @cached_property
    def rules_by_name(self) -> dict[str, Rule]:
        return {rule.name: rule for rule in self.policies.rules}

    def only(self, keep: Callable[[Rule], object], with_placeholders: bool = False) -> "RuleIndex":
        """An index of some of the rules. It updates no tracker."""
        policies = copy(self.policies)
        policies.rules, policies.sources = list(filter(keep, policies.rules)), []
        policies.placeholder_settings = policies.placeholder_settings if with_placeholders else ()
        return RuleIndex(policies)

    def triggers(self, hook: str, tool: str | None = None) -> list[Trigger]:
        """The rules and tracker sources that apply."""
        general = self._triggers.get((hook, None), [])
        if tool is None:
            return list(general)
        return [trigger for trigger in chain(general, self._triggers.get((hook, tool), ())) if trigger.covers(tool)]

    def _build(self, hook: str, tool: str | None) -> Plan:
        if hook == RESULT_PART:
            part = copy(self.plan("after_tool", tool))
            part.sources = ()
            return part
        triggers = self.triggers(hook, tool)
        rules = sorted(_of_class(Rule, triggers), key=lambda rule: rule.order)
        sources = _of_class(TrackerSource, triggers)
        enforced = [rule for rule in rules if not rule.shadow]
        plan = self._for_rules(hook, enforced, with_shadow=False)
        if len(enforced) < len(rules) or (hook == "before_tool" and plan.default is not self.policies.default(True)):
            plan.shadow = self._for_rules(hook, rules, with_shadow=True)
        plan.sources = sources
        read = [tracker for trigger in triggers for tracker in trigger.trackers]
        plan.trackers = list(dict.fromkeys([*read, *(source.tracker for source in sources)]))
        plan.needs_state = any(rule.trackers for rule in enforced) or not all(each.tracker.shadow for each in sources)
        plan.logged = hook == "before_tool" or hook in self.hooks
        plan.has_rules = plan.has_triggers = bool(triggers)
        if self.placeholders and (hook in self.placeholders.hooks or (hook == "after_model" and triggers)):
            plan.placeholders, plan.has_rules, plan.needs_state = self.placeholders, True, True
        plan.is_shadow_only = self.policies.is_shadow_only
        if tool is not None:
            plan.tool = tool
            plan.schema = self._schemas.get(tool)
            plan.refusal = self._refusals.get(tool) if hook == "before_tool" else None
        plan.only_blocking_rules = not (
            plan.rewrites or plan.shadow or plan.refusal or plan.default is not Effect.ALLOW
        )
        plan.only_blocking_rules &= all(rule.effect is not Effect.ALLOW for rule in enforced)
        return plan

    def _for_rules(self, hook: str, rules: list[Rule], with_shadow: bool) -> Plan:
        plan = Plan()
        plan.hook = hook
        plan.blocking_rules = self._conditions([rule for rule in rules if rule.effect in (Effect.DENY, Effect.ASK)])
        plan.allows = self._conditions([rule for rule in rules if rule.effect is Effect.ALLOW])
        plan.rewrites = [rule for rule in rules if rule.effect is Effect.REWRITE]
        plan.default = self.policies.default(with_shadow) if hook == "before_tool" else Effect.ALLOW
        return plan

    def _conditions(self, rules: list[Rule]) -> Evaluate:
        """Rules for every tool are compiled apart from the others, so that all tools share that code."""
        general = tuple(rule for rule in rules if rule.tools is None and rule.except_tools is None)
        specific = tuple(rule for rule in rules if rule.tools is not None or rule.except_tools is not None)
        if not (general and specific):
            return self._compile(general or specific)
        first, second = self._compile(general), self._compile(specific)
        return lambda event, frame: first(event, frame) + second(event, frame)

    def _compile(self, rules: tuple[Rule, ...]) -> Evaluate:
        compiled = self._compiled.get(rules)
        if compiled is None:
            compiled = self._compiled[rules] = compile_conditions(
                [
                    (rule, rule.condition.as_condition if rule.condition else _ALWAYS, rule.policy.scope)
                    for rule in rules
                ]
            )
        return compiled


def _of_class(cls: type[_Trigger], triggers: Iterable[Trigger]) -> list[_Trigger]:
    return [trigger for trigger in triggers if isinstance(trigger, cls)]

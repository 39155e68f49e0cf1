"""One version of a set of policies, and the scenarios in which two versions may differ."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from guardrails.authoring.diff.fingerprints import Fingerprints
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Effect
from guardrails.policy.loader import PolicySet
from guardrails.policy.rules import Policy, PolicyTracker, Rule, Trigger

MAX_RULES = 10_000


class Version:
    """The enforced rules and tracker sources of a set of policies."""

    def __init__(self, policies: PolicySet, schemas: Mapping[str, ToolSchema] | None, prints: Fingerprints) -> None:
        if len(policies.rules) + len(policies.sources) > MAX_RULES:
            raise GuardrailsError(f"policies with more than {MAX_RULES:,} rules and tracker sources cannot be analysed")
        self.policies = policies
        self.schemas = schemas
        self.prints = prints
        self.index = RuleIndex(policies, schemas)
        self.triggers = _enforced([*policies.rules, *policies.sources])
        self.trackers: dict[int, tuple[PolicyTracker, Policy]] = {
            prints.tracker(tracker, policy): (tracker, policy)
            for policy in policies.policies
            for tracker in policy.trackers.values()
        }

    def at(self, hook: str, tool: str | None) -> list[Trigger]:
        """What applies at a hook, in order. With no `tool`, that for every tool."""
        if tool is None:
            return [each for each in self.triggers if hook in each.hooks]
        return sorted(_enforced(self.index.triggers(hook, tool)), key=lambda each: getattr(each, "order", MAX_RULES))

    @cached_property
    def expressions(self) -> set[int]:
        """The fingerprints of its conditions, defs and tracker values."""
        found = [(each, trigger.policy) for trigger in self.triggers for each in trigger.expressions()]
        found += [(each, policy) for policy in self.policies.policies for each in policy.named.values()]
        return {self.prints.expression(*each) for each in found}

    @cached_property
    def by_name(self) -> dict[str, Trigger]:
        """The first rule or source with each name, including those in shadow."""
        return {each.name: each for each in reversed([*self.policies.rules, *self.policies.sources])}

    def default(self, hook: str) -> Effect:
        return self.policies.default() if hook == "before_tool" else Effect.ALLOW


def _enforced(triggers: Iterable[Trigger]) -> list[Trigger]:
    return [each for each in triggers if not getattr(each, "tracker", each).shadow]  # type: ignore[union-attr]


def role(trigger: Trigger) -> str:
    """A rule's effect, or `counts OUTCOME` for a tracker source."""
    return trigger.effect.value if isinstance(trigger, Rule) else f"counts {getattr(trigger, 'outcome', '')}"


@dataclass
class Scenario:
    """The events of one hook and tool. At a tool hook, no `tool` means any tool but those in `others`."""

    old: Version
    new: Version
    hook: str
    tool: str | None = None
    others: tuple[str, ...] = ()

    @property
    def schema(self) -> ToolSchema | None:
        return (self.old.schemas or {}).get(self.tool or "")

    @cached_property
    def triggers(self) -> tuple[list[Trigger], list[Trigger]]:
        return self.old.at(self.hook, self.tool), self.new.at(self.hook, self.tool)

    def key(self, trigger: Trigger) -> Hashable:
        """Triggers with one key do the same here."""
        return self.old.prints.trigger(trigger) if self.tool else self.old.prints.with_tools(trigger)

    def is_in_both(self, expression: int) -> bool:
        return expression in self.old.expressions and expression in self.new.expressions

    @cached_property
    def changed(self) -> list[Trigger]:
        """The triggers of either version that the other lacks. Rewrites also count if their order has changed."""
        old, new = ([self.key(each) for each in triggers] for triggers in self.triggers)
        keys = set(old) ^ set(new)
        rewrites = [[self.key(each) for each in triggers if role(each) == "rewrite"] for triggers in self.triggers]
        if [key for key in rewrites[0] if key not in keys] != [key for key in rewrites[1] if key not in keys]:
            keys.update(*rewrites)
        return [each for triggers in self.triggers for each in triggers if self.key(each) in keys]

    @property
    def has_new_default(self) -> bool:
        return self.old.default(self.hook) is not self.new.default(self.hook)


def scenarios(
    old: Version, new: Version, hook: str, triggers: list[Trigger], everywhere: bool = False
) -> list[Scenario]:
    """Scenarios that hold every event of the hook that one of the triggers covers."""
    if not HOOKS[hook].has_tool:
        return [Scenario(old, new, hook)]
    if old.schemas is not None:
        known = [name for name in old.schemas if everywhere or any(each.covers(name) for each in triggers)]
        return [Scenario(old, new, hook, name) for name in known]
    names = tuple(dict.fromkeys(name for each in triggers if each.tools for name in each.tools.names))
    found = [Scenario(old, new, hook, name) for name in names]
    if everywhere or any(not each.tools or each.tools.globs for each in triggers):
        found.append(Scenario(old, new, hook, None, names))
    return found


def changed_scenarios(old: Version, new: Version) -> Iterator[Scenario]:
    """Every other event meets the same rules in both versions."""
    for hook in sorted(HOOKS, key=lambda name: name != "before_tool"):
        whole = Scenario(old, new, hook)
        if whole.changed or whole.has_new_default:
            for scenario in scenarios(old, new, hook, whole.changed, whole.has_new_default):
                if scenario.changed or scenario.has_new_default:
                    yield scenario


def differing(old: Iterable[Hashable], new: Iterable[Hashable]) -> set[Hashable]:
    """What occurs more often on one side."""
    one, other = Counter(old), Counter(new)
    return {*(one - other), *(other - one)}

"""Numbers that identify expressions, trackers and rules by what they do, whatever their names, layout and files."""

import re
from collections.abc import Hashable

from guardrails.cel.runtime.values import UInt
from guardrails.cel.syntax.nodes import Ident, Literal, Macro, Node, path_of
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.compile.interpolation import TextTemplate, ValueTemplate
from guardrails.policy.compile.selectors import ToolPatterns
from guardrails.policy.rules import Policy, PolicyTracker, Rule, TrackerSource, Trigger

_READS_POLICY = re.compile("vars|defs|state")


class Fingerprints:
    """Two things with one fingerprint behave the same. Vars and defs count by their content."""

    def __init__(self) -> None:
        self.unmodelled: dict[int, str] = {}
        """The expressions that the solver must take as unknown as a whole, each with the construct at fault."""
        self.stored_as: dict[PolicyTracker, str] = {}
        """For each tracker that takes over the values of another, that one's name."""
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[object, int] = {}

    def _number(self, label: Hashable, parts: tuple[int, ...] = (), construct: str | None = None) -> int:
        number = self._numbers.setdefault((label, parts), len(self._numbers))
        if construct := construct or (
            next(filter(None, map(self.unmodelled.get, parts)), None) if self.unmodelled else None
        ):
            self.unmodelled[number] = construct
        return number

    def expression(self, expression: Expression | None, policy: Policy) -> int:
        if expression is None:
            return -1
        # An expression that reads nothing of its policy is the same wherever it stands, so its text is key enough.
        is_own = type(expression) is not Expression or _READS_POLICY.search(expression.text)
        key = expression if is_own else expression.text
        if key not in self._known:
            number = self.node(expression.tree, policy, frozenset())
            if type(expression) is not Expression:
                number = self._number((expression.text, _everything(policy)), (number,), "`when_python`")
            self._known[key] = number
        return self._known[key]

    def node(self, node: Node, policy: Policy, bound: frozenset[str]) -> int:
        if type(node) is Literal:
            return self._number(repr(node.value), construct="a uint" if type(node.value) is UInt else None)
        if (path := path_of(node)) and path[0] not in bound:
            if path in policy.named:
                if path[0] == "defs":
                    return self.expression(policy.named[path], policy)
                return self.tracker(policy.trackers[path[1]], policy)
            if path[0] == "vars" and len(path) <= 2:
                return self._number(repr(policy.document.vars.get(path[1], ...) if path[1:] else policy.document.vars))
            if type(node) is Ident and node.name in ("defs", "state"):
                return self._number((path, _everything(policy)), construct=f"`{node.name}` as a whole")
        variables = tuple(node.variables) if type(node) is Macro else ()
        inner = bound.union(variables)
        parts = tuple(self.node(child, policy, inner if at else bound) for at, child in enumerate(node.children))
        name = getattr(node, "name", None)
        is_bound = type(node) is Ident and name in bound
        return self._number(
            (type(node).__name__, name, variables, is_bound), parts, "a uint" if name == "uint" else None
        )

    def tracker(self, tracker: PolicyTracker, policy: Policy) -> int:
        """Trackers with one fingerprint read the same stored values. Their windows and sources may differ."""
        return self._number(
            ("state", self.stored_as.get(tracker, tracker.stored.name), tracker.stored.type),
            (self.expression(tracker.per, policy),),
        )

    def template(self, template: TextTemplate | ValueTemplate | None, rule: Rule, key: str) -> Hashable:
        return template and (
            repr(rule.place.at(key).value),
            *(self.expression(each, rule.policy) for each in template.expressions),
        )

    def action(self, rule: Rule) -> Hashable:
        """What a rewrite does when it matches."""
        edits = tuple((edit.path, self.expression(edit.value, rule.policy)) for edit in rule.edits)
        return edits, self.template(rule.respond, rule, "respond")

    def trigger(self, trigger: Trigger) -> int:
        """What a rule or tracker source does to the events of the hooks and tools that it covers."""
        if trigger not in self._known:
            policy = trigger.policy
            if isinstance(trigger, TrackerSource):
                role: Hashable = (
                    self.tracker(trigger.tracker, policy),
                    trigger.outcome,
                    self.expression(trigger.value, policy),
                )
            else:
                assert isinstance(trigger, Rule)
                who = trigger.approvers
                approvers = who and (self.expression(who.condition, policy), who.count, who.allows_self)
                role = trigger.effect, approvers, self.action(trigger) if trigger.effect == "rewrite" else None
            self._known[trigger] = self._number((role, self.expression(trigger.condition, policy)))
        return self._known[trigger]

    def with_tools(self, trigger: Trigger) -> Hashable:
        return self.trigger(trigger), _patterns(trigger.tools), _patterns(trigger.except_tools)


def _patterns(patterns: ToolPatterns | None) -> Hashable:
    return patterns and frozenset([*patterns.names, *patterns.globs])


def _everything(policy: Policy) -> str:
    """All that an expression could read, for one whose reads are not followed."""
    named = [(path, each.text) for path, each in policy.named.items()]
    trackers = [(each.stored.name, each.stored.type) for each in policy.trackers.values()]
    return repr((policy.document.vars, named, trackers))

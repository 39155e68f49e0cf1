"""Build a policy from a document: parse its expressions and reject incompatible keys."""

import re
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from guardrails.cel.check.checker import PLACEHOLDER
from guardrails.cel.codegen.compiler import Evaluate, Scope
from guardrails.cel.overloads import Library
from guardrails.durations import to_seconds
from guardrails.events import HOOKS, Effect
from guardrails.policy.compile.edits import Edit
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.compile.interpolation import TextTemplate, ValueTemplate
from guardrails.policy.compile.selectors import read_patterns
from guardrails.policy.eval_context import now
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.rules import Approvers, Policy, PolicyTracker, Rule, TrackerSource, Trigger
from guardrails.policy.source import models
from guardrails.policy.source.includes import VAR_REFERENCE, Document
from guardrails.policy.source.located import Located

MAX_DEF_DEPTH = 150
"""The maximum nesting depth of a def plus the defs that it reads. Each reference adds a few levels for the call."""
_CURLY_QUOTES = frozenset("\u201c\u201d\u2018\u2019")
_Part = TypeVar("_Part")


class PolicyBuilder:
    """Builds as much of a policy as it can, and appends each mistake to `problems`."""

    def __init__(self, document: Document, library: Library, problems: list[Problem], order: Iterator[int]) -> None:
        self._computed: dict[tuple[str, ...], Evaluate] = {("now",): now}
        self._scope = Scope(library, True, {"vars": document.vars}, self._computed)
        self._policy = Policy(document, self._scope)
        self._root, self._model = document.file.root, document.file.model
        self._problems = problems
        self._order = order

    def build(self) -> Policy:
        policy = self._policy
        for name in self._model.defs:
            if expression := self._expression(self._root.at("defs"), name):
                policy.named["defs", name] = expression
                self._computed["defs", name] = expression.once_per_event
        for name, tracker in self._model.state.items():
            self._add_tracker(name, tracker, self._root.at("state", name))
        self._refuse_cycles()
        if self._model.vars:
            self._check_vars(self._root.at("vars"))
        for index, include in enumerate(self._model.include):
            if include.values:
                self._check_vars(self._root.at("include", index, "with"), fills=True)
        seen: dict[str, Located] = {}
        for rule, place in zip(self._model.rules, self._root.at("rules").items(), strict=False):
            if (first := seen.setdefault(rule.id, place)) is not place:
                line = first.at("id").problem("").line
                self._problems.append(place.at("id").problem(f"the id `{rule.id}` is also used on line {line}"))
            policy.rules.append(self._rule(rule, place))
        self._mark_shadow_trackers()
        if not (
            self._model.rules
            or self._model.include
            or self._model.model_fields_set & {"default", "rules", "state", "placeholders"}
        ):
            self._problems.append(self._root.problem("the policy has no `rules`, `include` or `default`"))
        return policy

    def _mark_shadow_trackers(self) -> None:
        policy = self._policy
        triggers: list[Trigger] = [*policy.rules, *policy.sources]
        read = {tracker for trigger in triggers for tracker in trigger.trackers} if policy.trackers else set()
        enforced = [tracker for rule in policy.rules if not rule.shadow and read for tracker in rule.trackers]
        enforced += [] if policy.document.shadow else [each for each in policy.trackers.values() if each not in read]
        for tracker in enforced:
            feeding = {each for source in policy.sources if source.tracker is tracker for each in source.trackers}
            enforced += feeding.difference(enforced)
        for tracker in policy.trackers.values():
            tracker.shadow = tracker not in enforced

    def _check_vars(self, place: Located, fills: bool = False) -> None:
        for value in place.children.values():
            if not value.style and value.text[:1] in _CURLY_QUOTES and value.text[-1:] in _CURLY_QUOTES:
                self._problems.append(
                    value.problem("YAML keeps curly quotes as part of the text", "type straight ones")
                )
            elif (unfilled := PLACEHOLDER.search(value.text)) and not (fills and VAR_REFERENCE.match(unfilled[0])):
                advice = "only `${vars.name}` can be passed on" if fills else "a var is a constant; write a def"
                self._problems.append(value.problem(f"`{unfilled[0]}` is not filled in here", advice))
            elif type(value.value) is int and re.fullmatch(r"0\d+", value.text):
                self._problems.append(value.problem("YAML drops the leading zero", "put it in quotes", "warning"))
            elif type(value.value) is list and {int, str} <= set(map(type, value.value)):
                message = "this list mixes numbers and strings, and a number never equals a string"
                self._problems.append(value.problem(message, "put the numbers in quotes", "warning"))
            self._check_vars(value, fills)

    def _attempt(self, make: Callable[..., _Part], *arguments: Any) -> _Part | None:
        try:
            return make(*arguments)
        except PolicyError as error:
            self._problems += error.problems
            return None

    def _refuse(self, place: Located, key: str, message: str, advice: str | None = None) -> None:
        self._problems.append(place.at(key).key_problem(message, advice))

    def _expression(self, place: Located, key: str) -> Expression | None:
        return self._attempt(Expression.at, place.children[key], self._scope) if key in place.children else None

    def _trigger(self, name: str, model: models.TriggerModel, place: Located) -> dict[str, Any]:
        document = self._policy.document
        patterns = {}
        for key in ("tool", "except_tool"):
            patterns[key] = (
                self._attempt(read_patterns, place.at(key), document.vars) if key in place.children else None
            )
            for hook in model.hook:
                if key in place.children and not HOOKS[hook].has_tool:
                    self._refuse(place, key, f"`{hook}` has no tool", f"remove `{key}`, or use a tool hook")
        for glob, written in patterns["tool"].globs.items() if patterns["tool"] else ():
            if glob.endswith(".*"):
                advice = f"`{glob[:-2]}*` matches any ending; `{glob[:-1]}?*` requires the dot"
                self._problems.append(
                    written.problem(
                        "this is a glob, not a regular expression, so `.` matches only a dot", advice, "warning"
                    )
                )
        # In a pack, an empty list disables the rule. In the user's own file it is more likely a mistake.
        if (tools := patterns["tool"]) and not (tools.names or tools.globs or document.file.is_pack):
            self._refuse(place, "tool", "the list of tools is empty, so this would never apply")
        elif (
            tools
            and not (tools.globs or document.file.is_pack)
            and all(name in (patterns["except_tool"] or ()) for name in tools.names)
        ):
            self._refuse(place, "except_tool", "every tool is excepted, so this would never apply")
        return {
            "name": f"{document.name}/{name}",
            "policy": self._policy,
            "place": place,
            "hooks": list(dict.fromkeys(model.hook)),
            "tools": patterns["tool"],
            "except_tools": patterns["except_tool"],
            "condition": self._expression(place, "when"),
        }

    def _rule(self, model: models.RuleModel, place: Located) -> Rule:
        shadow = self._policy.document.shadow if model.mode is None else model.mode == "shadow"
        trigger = self._trigger(model.id, model, place)
        rule = Rule(**trigger, effect=Effect(model.effect), shadow=shadow, order=next(self._order))
        if "when_python" in place.children:
            from guardrails.policy.python_expr.syntax import PythonExpression

            rule.condition = self._attempt(PythonExpression.at, place.at("when_python"), self._scope)
        if "reason" in place.children:
            rule.reason = self._attempt(TextTemplate, place.at("reason"), self._scope)
        if "respond" in place.children:
            rule.respond = self._attempt(ValueTemplate, place.at("respond"), self._scope)
        if (approvers := model.approvers) is not None:
            condition = self._expression(place.at("approvers"), "when")
            rule.approvers = Approvers(condition, approvers.count, approvers.allows_self)
        targets: list[tuple[Located, Located | None]] = []
        if model.set:
            targets += [(value.key or value, value) for value in place.at("set").children.values()]
        if model.remove:
            targets += [(target, None) for target in place.at("remove").items()]
        rule.edits = [edit for target in targets if (edit := self._attempt(self._edit, *target))]
        # Remove higher list indexes first, so that one removal does not shift the next.
        rule.edits.sort(key=lambda edit: [] if edit.value else [1, *(-step for step in edit.path if type(step) is int)])
        self._refuse_mismatched_keys(model, place)
        return rule

    def _edit(self, target: Located, value: Located | None) -> Edit:
        return Edit(Expression.at(target, self._scope), Expression.at(value, self._scope) if value else None)

    def _refuse_mismatched_keys(self, model: models.RuleModel, place: Located) -> None:
        keys = place.children
        if "when" in keys and "when_python" in keys:
            self._refuse(place, "when_python", "a rule has `when` or `when_python`, not both")
        if model.effect in ("allow", "ask") and set(model.hook) != {"before_tool"}:
            self._refuse(place, "effect", f"`{model.effect}` can be used only at `before_tool`")
        for key in keys.keys() & {"set", "remove"} if model.effect != "rewrite" else ():
            self._refuse(place, key, f"`{key}` needs `effect: rewrite`")
        if "approvers" in keys and model.effect != "ask":
            self._refuse(place, "approvers", "`approvers` needs `effect: ask`")
        if model.effect == "rewrite" and not (model.set or model.remove or "respond" in keys):
            self._refuse(place, "effect", "a rewrite needs `set`, `remove` or `respond`")
        if "respond" not in keys:
            return
        if model.effect not in ("deny", "rewrite"):
            self._refuse(place, "respond", "`respond` needs `effect: deny` or `effect: rewrite`")
        elif model.respond is None:
            self._refuse(place, "respond", "`respond` is empty", 'for an empty answer, write `""` or `{}`')
        elif model.set or model.remove:
            self._refuse(
                place,
                "respond",
                "`respond` is used in place of the value, so it cannot be combined with `set` or `remove`",
            )

    def _add_tracker(self, name: str, model: models.TrackerModel, place: Located) -> None:
        from guardrails.policy.compile.trackers import stored_tracker  # imports the whole state layer

        policy = self._policy
        if self._model.name is None:
            advice = "add `name:`, so that renaming the file does not reset its state"
            self._refuse(self._root, "state", "a policy with `state` needs a `name`", advice)
        per = self._expression(place, "per") or Expression("session", place, self._scope)
        values = [self._expression(site, "value") for site in place.at("from").items()]
        try:
            window = None if model.window is None else to_seconds(model.window)
            stored = stored_tracker(policy.document, name, window, per, values)
        except ValueError as error:
            self._problems.append(place.at("window").problem(str(error)))
            stored = stored_tracker(policy.document, name, None, per, values)
        tracker = policy.trackers[name] = PolicyTracker(stored, per, place)
        policy.named["state", name] = per
        self._computed["state", name] = tracker.read
        for source, site, value in zip(model.sources, place.at("from").items(), values, strict=True):
            if model.type in ("sum", "set", "text", "phrases") and "value" not in site.children:
                self._problems.append(site.problem(f"a `{model.type}` needs a `value` to add"))
            elif model.type == "count" and "value" in site.children:
                self._refuse(site, "value", "a `count` adds one for each event", "use `type: sum` to add a value")
            elif model.type == "flag" and "value" in site.children:
                self._refuse(site, "value", "a `flag` has no value", "use `when` to say which events set it")
            trigger = self._trigger(f"state.{name}", source, site)
            policy.sources.append(TrackerSource(**trigger, tracker=tracker, value=value, outcome=source.outcome))

    def _refuse_cycles(self) -> None:
        named = self._policy.named
        needs = {name: expression.references & named.keys() for name, expression in named.items()}
        depths: dict[tuple[str, ...], int] = {}
        try:
            for name in TopologicalSorter(needs).static_order():
                depths[name] = named[name].tree.depth + 3 + max((depths[other] for other in needs[name]), default=0)
                if depths[name] > MAX_DEF_DEPTH:
                    self._problems.append(
                        named[name].place.key_problem("the chain of defs that read each other is too deep")
                    )
                    named.clear()
                    return
        except CycleError as error:
            cycle = " -> ".join(".".join(name) for name in reversed(error.args[1]))
            self._problems.append(named[error.args[1][0]].place.key_problem(f"this depends on itself: {cycle}"))
            named.clear()

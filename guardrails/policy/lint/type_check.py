"""Checks a policy's expressions against its hooks' variables and, where they are known, the tools' schemas."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from guardrails.cel.check.checker import NAMESPACE, Checker
from guardrails.cel.check.json_schemas import type_of_schema
from guardrails.cel.check.types import BOOL, DYN, INT, STRING, UNKNOWN, Type, join, type_of_value
from guardrails.cel.errors import suggest
from guardrails.cel.runtime.comparison import family
from guardrails.events import HOOKS, Effect
from guardrails.extras import MissingExtraError
from guardrails.functions.registry import PARSER_MODULES
from guardrails.policy.compile.edits import Edit
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.problems import Problem
from guardrails.policy.rules import Policy, Rule, TrackerSource, Trigger

_TRACKER_TYPES = {"count": INT, "sum": Type("double"), "flag": BOOL} | {
    name: Type(name) for name in ("set", "text", "phrases")
}
_DATE_OR_CODE = re.compile(r"\d+(?:[-/]\d+)+|0\d+")
_VALUE_KINDS = {"sum": ("int", "uint", "double"), "text": ("string", "list")}


@cache
def _hook_variables(hook: str | None) -> dict[str, Type]:
    """The types of a hook's variables, or of all hooks' variables if `hook` is `None`."""
    hooks = HOOKS.values() if hook is None else [HOOKS[hook]]
    own = {name: type_of_schema(schema) for each in hooks for name, schema in each.variables.items()}
    return own | {"context": Type("map"), "session": DYN, "now": Type("timestamp")}


class _LazyFieldTypes(Mapping[str, Type]):
    """The field types of `defs` or `state`.

    Looking one up checks its expression in the scope of the rule that reads it.
    """

    def __init__(self, type_scope: "_TypeScope", namespace: str, declared: Mapping[str, Type | None]) -> None:
        self._type_scope = type_scope
        self._namespace = namespace
        self._declared = declared
        self._types: dict[str, Type] = {}

    def __getitem__(self, name: str) -> Type:
        if name not in self._types:
            expression = self._type_scope.policy.named.get((self._namespace, name))
            found = self._type_scope.check(expression) if expression else DYN
            self._types[name] = self._declared[name] or found
        return self._types[name]

    def __contains__(self, name: object) -> bool:
        return name in self._declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)


class _TypeScope:
    """The types of the variables at one hook, for one set of tools."""

    def __init__(self, policy: Policy, variables: dict[str, Type], problems: list[Problem]) -> None:
        self.policy = policy
        self._problems = problems
        model = policy.document.file.model
        trackers = {name: _TRACKER_TYPES[tracker.type] for name, tracker in model.state.items()}
        self.variables = variables | {
            "defs": Type(NAMESPACE, (), _LazyFieldTypes(self, "defs", dict.fromkeys(model.defs)), True),
            "state": Type(NAMESPACE, (), _LazyFieldTypes(self, "state", trackers), True),
        }

    def check(self, expression: Expression, *kinds: str, errors_only: bool = False) -> Type:
        # An expression that tests the tool's name probably knows which arguments exist, so skip its warnings.
        errors_only = errors_only or ("tool", "name") in expression.references
        checker = Checker(self.policy.scope.library, self.variables, strict=True)
        found = checker.expect(expression.tree, *kinds) if kinds else checker.check(expression.tree)
        self._problems += [expression.problem(each) for each in checker.findings if each.is_error or not errors_only]
        self._problems += [expression.place.problem(message) for message in _missing_extras(expression.calls)]
        return found


def _missing_extras(calls: frozenset[str]) -> Iterator[str]:
    for call in calls & PARSER_MODULES.keys():
        try:
            import_module(PARSER_MODULES[call])
        except MissingExtraError as error:
            yield f"`{call}` needs an extra: {error}"


class PolicyChecker:
    """Type-checks a policy. `tools` has each known tool's argument type; `complete` means there are no other tools."""

    def __init__(self, policy: Policy, tools: Mapping[str, Type], complete: bool) -> None:
        self._policy = policy
        self._tools = tools
        self._complete = complete
        self._is_pack = policy.document.file.is_pack
        self._vars = type_of_value(policy.document.vars)._replace(closed=True)
        self._type_scopes: dict[tuple[str | None, tuple[str, ...], bool], _TypeScope] = {}
        self._problems: list[Problem] = []

    def problems(self) -> list[Problem]:
        policy = self._policy
        triggers: list[Trigger] = [*policy.rules, *policy.sources]
        for trigger in triggers:
            for hook in trigger.hooks:
                self._check_trigger(trigger, hook, self._type_scope(hook, self._tools_of(trigger, hook)))
                if self._complete and trigger.tools and trigger.tools.globs and not self._is_pack:
                    self._check_glob(trigger, hook)
        read = {reference for trigger in triggers for reference in trigger.references} if policy.named else set()
        for (namespace, name), expression in policy.named.items():
            if (namespace, name) not in read:
                self._type_scope(None, ()).check(expression)
                place = policy.document.file.root.at(namespace, name)
                self._problems.append(place.key_problem(f"nothing reads `{namespace}.{name}`", None, "warning"))
        return [problem for problem in self._problems if problem.severity == "error" or not self._is_pack]

    def _check_glob(self, trigger: Trigger, hook: str) -> None:
        """Check against the tools that a glob matches now.

        It may be meant for future tools, so problems are warnings.
        """
        earlier_count = len(self._problems)
        self._check_trigger(trigger, hook, self._type_scope(hook, tuple(filter(trigger.covers, self._tools)), True))
        known, found = set(self._problems[:earlier_count]), self._problems[earlier_count:]
        self._problems[earlier_count:] = [
            problem._replace(severity="warning") for problem in found if problem not in known
        ]

    def _tools_of(self, trigger: Trigger, hook: str) -> tuple[str, ...]:
        """The tools whose arguments the trigger sees, or none if some are not known."""
        patterns = trigger.tools
        if not self._tools or self._is_pack or not HOOKS[hook].has_tool or (patterns and patterns.globs):
            return ()
        if patterns is None:
            return tuple(filter(trigger.covers, self._tools)) if self._complete else ()
        return tuple(patterns.names) if patterns.names.keys() <= self._tools.keys() else ()

    def _type_scope(self, hook: str | None, tools: tuple[str, ...], by_glob: bool = False) -> _TypeScope:
        if (hook, tools, by_glob) not in self._type_scopes:
            variables = _hook_variables(hook) | {"vars": self._vars}
            if tools:
                variables["args"] = join([self._tools[name] for name in tools])
            if tools and self._complete:
                name = STRING._replace(choices=frozenset(self._tools))
                variables["tool"] = variables["tool"]._replace(fields={"name": name})
            self._type_scopes[hook, tools, by_glob] = _TypeScope(self._policy, variables, self._problems)
        return self._type_scopes[hook, tools, by_glob]

    def _check_trigger(self, trigger: Trigger, hook: str, type_scope: _TypeScope) -> None:
        condition = trigger.condition
        if condition and type_scope.check(condition, "bool").value is not UNKNOWN and not _reads_vars(trigger):
            self._problems.append(condition.place.problem("the condition is the same for every event", None, "warning"))
        if isinstance(trigger, TrackerSource):
            type_scope.check(trigger.tracker.per)
            if trigger.value:
                type_scope.check(trigger.value, *_VALUE_KINDS.get(trigger.tracker.stored.type, ()))
        elif isinstance(trigger, Rule):
            for template in (trigger.reason, trigger.respond):
                for expression in template.expressions if template else ():
                    type_scope.check(expression, errors_only=True)
            if trigger.approvers and trigger.approvers.condition:
                variables = type_scope.variables | {"approver": Type("map")}
                _TypeScope(self._policy, variables, self._problems).check(trigger.approvers.condition, "bool")
                if not any(reference[0] == "approver" for reference in trigger.references):
                    message = "this does not read `approver`, so it is the same for everyone"
                    self._problems.append(trigger.approvers.condition.place.problem(message, None, "warning"))
            for edit in trigger.edits:
                self._check_edit(edit, hook, type_scope)

    def _check_edit(self, edit: Edit, hook: str, type_scope: _TypeScope) -> None:
        writable, root = HOOKS[hook].writable, str(edit.path[0])
        if root not in writable:
            listed = f"it can change {', '.join(f'`{name}`' for name in writable)}" if writable else "use `respond`"
            is_argument = "args" in writable and root not in type_scope.variables
            advice = suggest(root, writable) or (f"did you mean `args.{root}`?" if is_argument else listed)
            self._problems.append(edit.target.place.problem(f"a rewrite at `{hook}` cannot change `{root}`", advice))
            return
        wanted = type_scope.check(edit.target, errors_only=True).kind
        if edit.value is None:
            return
        place, written = edit.value.place, edit.value.text
        is_unknown_word = edit.value.references == {(written,)} and written not in type_scope.variables
        if is_unknown_word or _DATE_OR_CODE.fullmatch(written):
            message = (
                f"there is no variable `{written}` here" if is_unknown_word else f"`{written}` is read as arithmetic"
            )
            self._problems.append(
                place.problem(message, f"values are CEL; for the text itself, write `'\"{written}\"'`")
            )
        elif (given := type_scope.check(edit.value).kind) in ("path", "url", "type"):
            self._problems.append(place.problem(f"a {given} can only be used in checks, not as a new value"))
        elif len({family(wanted), family(given)} - {"dyn", "null_type"}) > 1:
            self._problems.append(place.problem(f"`{edit.target.text}` is {wanted}, and this is {given}"))


def _reads_vars(trigger: Trigger) -> bool:
    """Whether the rule reads a var. A condition that a var switches on or off is constant on purpose."""
    return any(reference[0] == "vars" for reference in trigger.references)


def unreachable_asks(rules: list[Rule]) -> Iterator[Problem]:
    """Warn about `ask` rules that never ask under `default: deny`, because no `allow` rule covers their tools."""
    allows = [rule for rule in rules if rule.effect is Effect.ALLOW]
    if any(rule.tools is None or rule.tools.globs for rule in allows):
        allowed_tools = None
    else:
        allowed_tools = {name for rule in allows if rule.tools for name in rule.tools.names}
    for rule in rules:
        if rule.effect is not Effect.ASK or rule.policy.document.file.is_pack:
            continue
        if rule.tools and not rule.tools.globs:
            reachable = any(allow.covers(name) for name in rule.tools.names for allow in allows)
        else:
            reachable = allowed_tools is None or any(map(rule.covers, allowed_tools))
        if not reachable:
            message = "nobody will be asked, since `default: deny` denies these calls"
            yield rule.place.at("effect").problem(message, "add an `allow` rule for the same tools", "warning")

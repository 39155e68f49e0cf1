"""The steps of `judge` as formulas: what each version decides for one symbolic event."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

from guardrails.authoring.diff.smt import patterns
from guardrails.authoring.diff.smt.expressions import Translator
from guardrails.authoring.diff.smt.functions import Functions
from guardrails.authoring.diff.smt.schemas import fits
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.smt.values import Value
from guardrails.authoring.diff.versions import Scenario, role
from guardrails.events import HOOKS, Effect
from guardrails.functions.registry import policy_library
from guardrails.policy.compile.selectors import ToolPatterns
from guardrails.policy.rules import Rule, TrackerSource, Trigger


class Outcome(NamedTuple):
    denies: Term
    stops: Term
    """It denies or asks."""
    rewrites: Term
    results: list[Term]
    """The substitute, and the variables that a rewrite may change."""
    asks: list[tuple[Rule, Term]]
    """Each `ask` rule, with whether it matches or fails."""
    after: Translator
    """For the event as it is after the rewrites."""


class Model:
    """One event of a scenario. Only the triggers whose keys are `included` are translated.

    The others must be the same in both versions. A proof lets them do anything, and a search takes them not to match.
    """

    def __init__(self, scenario: Scenario, included: Collection[Hashable], searching: bool, deadline: float) -> None:
        policies = scenario.new.policies.policies
        library = policies[0].scope.library if policies else policy_library({})
        null_defaults = (
            scenario.schema.null_defaults if scenario.schema else None if HOOKS[scenario.hook].has_tool else frozenset()
        )
        smt = self.smt = Functions(searching, deadline, library, null_defaults)
        self.scenario = scenario
        self.hook = HOOKS[scenario.hook]
        self.failures: list[Term] = []
        """For each translated trigger, whether it cannot be evaluated."""
        self._included = included
        self._translators: dict[Hashable, Translator] = {}
        self._rewritten_args: list[Value] = []
        self.event = {name: Value(smt.unknown(name, "V")) for name in (*self.hook.variables, "session")}
        for name in ("args", "context") if self.hook.has_tool else ("context",):
            self.event[name] = smt.built("map", smt.unknown(name, "Int"))
        self.tool = (
            smt.constant(scenario.tool)
            if scenario.tool
            else smt.built("string", smt.part("text", smt.unknown("tool", "V")))
        )
        self.approver = smt.built("map", smt.unknown("approver", "Int"))
        if self.hook.has_tool:
            self.event["tool"] = smt.built("map", smt.unknown("tool", "Int"), fields={"name": self.tool})

    def assumptions(self) -> Term:
        """What is true of every event. To be called last, when it is known which keys the rules read."""
        smt, scenario = self.smt, self.scenario
        facts = [smt.negate(smt.equal(self.tool.term, smt.constant(name).term)) for name in ("", *scenario.others)]
        facts += [
            smt.negate(smt.call("has_other_keys", self.event[name].term))
            for name in ("args", "context")
            if name in self.event
        ]
        if schema := scenario.schema:
            every_args = [self.event["args"], *self._rewritten_args]
            facts += [fits(smt, args, schema.parameters, schema.parameters) for args in every_args]
        if smt.searching:
            described = {**self.hook.variables, "session": {"type": ["string", "null"]}}
            for name in described.keys() - {"tool", "args"}:
                facts += [fits(smt, self.event[name], described[name], {}, depth=1), smt.test(self.event[name], "json")]
            has_id = smt.call("has_key", self.approver.term, "id")
            facts.append(smt.ite(has_id, smt.call("is.string", smt.call("field", self.approver.term, "id")), False))
            # Whether a map is a valid key depends on fields that no rule reads, which an example leaves out.
            facts += [smt.negate(smt.test(each, "map")) for each in smt.keys if each is not self.event.get("args")]
            for container, key in smt.reads:
                found = (
                    smt.call("item", container, key)
                    if key.getSort().isInteger()
                    else smt.call("field", smt.call("unwrapped", container), key)
                )
                facts.append(smt.call("is.json", found))
        return smt.all(facts)

    def translator(self, event: dict[str, Value] | None = None, forgotten: frozenset[int] = frozenset()) -> Translator:
        event = event or self.event
        key: Any = forgotten, *event, *(each.term for each in event.values())
        return self._translators.setdefault(key, Translator(self.smt, self.scenario.old.prints, event, forgotten))

    def condition(self, trigger: Trigger, translator: Translator) -> Value:
        """The trigger's condition, which is false for a tool that it does not cover."""
        smt = self.smt
        value = translator.value(trigger.condition, trigger.policy) if trigger.condition else smt.true
        if self.scenario.tool is None and self.hook.has_tool:
            is_chosen = not trigger.tools or self._names(trigger.tools)
            is_excepted = bool(trigger.except_tools) and self._names(trigger.except_tools)
            value = smt.choose(smt.all([is_chosen, smt.negate(is_excepted)]), value, smt.false)
        self.failures.append(smt.negate(smt.test(value, "true", "false")))
        return value

    def _names(self, tools: ToolPatterns | None) -> Term:
        smt = self.smt
        assert tools is not None
        named = [smt.equal(self.tool.term, smt.constant(name).term) for name in tools.names]
        return smt.any([*named, *(smt.is_in(self.tool, patterns.glob(smt, each)) for each in tools.globs)])

    def hits(self, trigger: Trigger, translator: Translator) -> Term:
        """Whether the trigger has its effect, which for all but an `allow` rule includes failing."""
        value = self.condition(trigger, translator)
        return (
            self.smt.test(value, "true") if role(trigger) == "allow" else self.smt.negate(self.smt.test(value, "false"))
        )

    def outcome(self, side: int, forgotten: frozenset[int] = frozenset()) -> Outcome:
        """`side` is 0 for the old version and 1 for the new."""
        smt, scenario = self.smt, self.scenario
        triggers = scenario.triggers[side]
        roles: dict[str, list[Trigger]] = {}
        left_out = {role(each) for each in triggers if scenario.key(each) not in self._included}
        for trigger in triggers:
            if scenario.key(trigger) in self._included:
                roles.setdefault(role(trigger), []).append(trigger)

        def rest(name: str, translator: Translator) -> Term:
            return name in left_out and smt.maybe(name, *(each.term for each in translator.event.values()))

        before = self.translator(None, forgotten)
        event, changes, fails, response = self._rewrite(roles.get("rewrite", []), "rewrite" in left_out, forgotten)
        after = before if smt.searching else self.translator(event, forgotten)
        both = list(dict.fromkeys([before, after]))

        def matches(name: str, translators: list[Translator]) -> Term:
            hits = [self.hits(rule, each) for each in translators for rule in roles.get(name, ())]
            return smt.any([*hits, *(rest(name, each) for each in translators)])

        def miscounts(name: str) -> Term:
            failed = [
                self._fails_to_count(each, after) for each in roles.get(name, ()) if isinstance(each, TrackerSource)
            ]
            return smt.any([*failed, rest(name, after)])

        default = (scenario.new if side else scenario.old).default(scenario.hook)
        is_unlisted = default is not Effect.ALLOW and smt.negate(matches("allow", [after]))
        asks = smt.any([matches("ask", both), default is Effect.ASK and is_unlisted])
        responds = smt.negate(smt.test(response, "null"))
        denies = smt.any([
            matches("deny", both),
            fails,
            default is Effect.DENY and is_unlisted,
            miscounts("counts any"),
            smt.all([miscounts("counts allowed"), smt.negate(asks), smt.negate(responds)]),
        ])  # fmt: skip
        asking = [
            (rule, smt.any(self.hits(rule, each) for each in both))
            for rule in roles.get("ask", ())
            if isinstance(rule, Rule)
        ]
        results = [response.term, *(event[name].term for name in self.hook.writable)]
        return Outcome(denies, smt.any([denies, asks]), smt.any([changes, responds]), results, asking, after)

    def _fails_to_count(self, source: TrackerSource, translator: Translator) -> Term:
        smt, kind = self.smt, source.tracker.stored.type
        failures = [translator.is_bad_key(source.tracker, source.policy)]
        if source.value:
            value = translator.value(source.value, source.policy)
            is_fine = smt.test(value, "string")
            if kind == "sum":
                is_fine = smt.test(smt.apply("_>=_", value, smt.constant(0)), "true")
                failures.append(smt.negate(is_fine))
                is_fine = smt.call("finite", value.term)
            failures += [smt.test(value, "error"), smt.all([smt.negate(is_fine), smt.maybe(("bad", kind), value.term)])]
        condition = self.condition(source, translator)
        self.failures.append(
            smt.ite(smt.test(condition, "true"), smt.any(failures), smt.negate(smt.test(condition, "false")))
        )
        return self.failures[-1]

    def _rewrite(
        self, rules: list[Trigger], is_left_out: bool, forgotten: frozenset[int]
    ) -> tuple[dict[str, Value], Term, Term, Value]:
        """The event after the rewrites, whether they may have changed it, whether one failed, and the substitute.

        What an edit makes of a variable is unknown, except that equal edits give equal results.
        """
        smt, event, response = self.smt, dict(self.event), self.smt.constant(None)
        changes, failures, responders = [], [], []

        def inputs() -> list[Term]:
            return [each.term for each in event.values()]

        if is_left_out and not smt.searching:
            event |= {name: Value(smt.unknown(("rewritten", name), "V")) for name in self.hook.writable}
            changes, failures = [smt.maybe("rewritten")], [smt.maybe("rewrite failed")]
            response = Value(smt.unknown("substitute", "V"))
        for rule in rules:
            assert isinstance(rule, Rule)
            translator = self.translator(None if smt.searching else dict(event), forgotten)
            condition = self.condition(rule, translator)
            matches = smt.test(condition, "true")
            failures.append(smt.negate(smt.test(condition, "true", "false")))
            responders += [(rule, matches)] if rule.respond else []
            for edit in rule.edits:
                name, value = str(edit.path[0]), translator.value(edit.value, rule.policy) if edit.value else None
                given = [event[name].term, *([value.term] if value else [])]
                current = translator.value(edit.target, rule.policy)
                is_needless = smt.test(current, "error") if value is None else smt.equal(value.term, current.term)
                is_needless = len(rule.edits) == 1 and len(edit.path) <= 2 and name == "args" and is_needless
                fails = smt.any(
                    [value is not None and smt.test(value, "error"), smt.maybe(("edit", edit.path), *given)]
                )
                failures.append(smt.all([matches, fails]))
                changes.append(smt.all([matches, smt.negate(is_needless)]))
                event[name] = Value(smt.ite(changes[-1], smt.unknown(("edit", edit.path), "V", *given), given[0]))
        for rule, matches in reversed(responders):
            action = self.scenario.old.prints.action(rule)
            substitute = smt.built("other", smt.unknown(action, "Int", *inputs()))
            failed = smt.maybe(action, *inputs())
            response = smt.choose(matches, smt.choose(failed, smt.error, substitute), response)
        failures.append(smt.test(response, "error"))
        is_changed = smt.any(changes)
        if self.scenario.schema and "args" in self.hook.writable and is_changed is not False and not smt.searching:
            failures.append(smt.all([is_changed, smt.maybe("unfit", event["args"].term)]))
            self._rewritten_args.append(smt.built("map", smt.unknown("converted", "Int", event["args"].term)))
            event["args"] = Value(smt.ite(is_changed, self._rewritten_args[-1].term, self.event["args"].term))
        return event, is_changed, smt.any(failures), response

    def is_weaker(self, one: Outcome, other: Outcome) -> Term:
        """Whether `other` has a weaker effect than `one`, or the same effect without the same rewrites."""
        smt = self.smt
        differs = smt.any(
            smt.negate(smt.equal(a, b)) for a, b in zip(one.results, other.results, strict=True) if a != b
        )
        is_level = smt.any([one.stops, smt.negate(other.stops)])
        ways = [one.denies, smt.all([one.stops, smt.negate(other.stops)]), smt.all([is_level, one.rewrites, differs])]
        return smt.all([smt.negate(other.denies), smt.any(ways)])

"""Counting decisions by effect, tool and rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from guardrails.audit.read.filters import RecordFilter
from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import as_text
from guardrails.events import Effect

MAX_NAMES = 10_000
"""A model can invent any number of tool names; past this many, they are counted together."""
OTHERS = "(others)"
EFFECTS = tuple(effect.value for effect in Effect)
_RULES_DECIDED = ("rule", "rule_failed", "failed", "answer", "arguments_changed")


def count(records: Iterable[Record], selects: RecordFilter | None = None) -> dict[str, Any]:
    """The figures that `guardrails audit stats --json` prints."""
    counts = Counts()
    counts.add(records, selects)
    return counts.figures()


class Counts:
    """Running counts, to which more records can be added at any time."""

    def __init__(self) -> None:
        self._events: defaultdict[tuple[str, str, str], int] = defaultdict(int)
        self._tools: dict[str, Counter[str]] = {}
        self._rules = _RuleCounts()
        self._details = _Details()
        self._first, self._last = "~", ""

    def add(self, records: Iterable[Record], selects: RecordFilter | None = None) -> None:
        """A decision that is not selected is not counted, but still shows that its rules match."""
        events, tools, rules, details = self._events, self._tools, self._rules, self._details
        for record in records:
            if "loaded" in record:
                details.policies[record["policy"]] = record["loaded"].get("rules", [])
                rules.declared[record["policy"]] = record["loaded"].get("effects", {})
            if record["kind"] != "decision":
                details.notes[record["kind"]] += 1
                continue
            is_selected = selects is None or selects(record)
            if record["rules"] or "shadow" in record:
                rules.add(record, is_selected)
            if not is_selected:
                continue
            effect, hook, time = record["effect"], record["hook"], record["time"]
            events[record["policy"], hook, effect] += 1
            if time < self._first:
                self._first = time
            if time > self._last:
                self._last = time
            if hook == "before_tool" and record["tool"] is not None:
                name = as_text(record["tool"])
                if (counts := tools.get(name)) is None:
                    counts = tools.setdefault(name[:256] if len(tools) < MAX_NAMES else OTHERS, Counter())
                counts[effect] += 1
            if "failures" in record or "shadow" in record or "answer" in record:
                details.add(record)

    def figures(self) -> dict[str, Any]:
        details, policies = self._details, {policy for policy, _, _ in self._events}
        loaded = {rule for policy in policies for rule in details.policies.get(policy, ())}
        hooks: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (_, hook, effect), number in self._events.items():
            hooks[hook][effect] += number
        return {
            "decisions": sum(self._events.values()),
            "first": self._first if self._last else None,
            "last": self._last or None,
            "effects": {effect: sum(counts[effect] for counts in hooks.values()) for effect in EFFECTS},
            "hooks": _ranked(hooks),
            "tools": _ranked(self._tools),
            "rules": _ranked(self._rules.by_effect()),
            "shadow": _ranked(details.shadow),
            "errors": [{"rule": rule, "cause": cause, "total": n} for (rule, cause), n in details.errors.most_common()],
            "answers": {"approved": details.answers[True], "declined": details.answers[False]},
            "never_matched": sorted(loaded - self._rules.matched),
            "policies": sorted(map(str, policies)),
            "policies_without_rule_list": sorted(map(str, policies - details.policies.keys())),
            "notes": dict(details.notes),
        }


class _RuleCounts:
    """A record lists every rule that matched. A rule is credited only with the effects that it can bring about."""

    def __init__(self) -> None:
        self.declared: dict[str, dict[str, str]] = {}
        self.matched: set[str] = set()
        self._alone: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """What each rule did when no other matched. This stands in where the log does not declare its effect."""
        self._matches: defaultdict[tuple[str, str, str, str], int] = defaultdict(int)

    def add(self, record: Record, is_selected: bool) -> None:
        policy, rules, effect, cause = record["policy"], record["rules"], record["effect"], record["cause"]
        self.matched.update(rules, record.get("shadow", {}).get("rules", ()))
        if len(rules) == 1 and cause == "rule":
            self._alone[policy, rules[0]].add(effect)
        failed = [failure.get("rule") for failure in record.get("failures", ())]
        for rule in rules if is_selected else ():
            self._matches[policy, rule, effect, "failed" if rule in failed else cause] += 1

    def by_effect(self) -> dict[str, Counter[str]]:
        rules: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (policy, rule, effect, cause), number in self._matches.items():
            alone = max(self._alone.get((policy, rule), ()), key=EFFECTS.index, default=None)
            own = self.declared.get(policy, {}).get(rule, alone)
            if (own, cause) in (("rewrite", "failed"), ("ask", "answer")):  # these two can end in a denial
                own = effect
            is_credited = effect == "allow" or (cause in _RULES_DECIDED and own in (None, effect))
            rules[rule][effect if is_credited else "overruled"] += number
        return rules


class _Details:
    """Counts of the fields that only some records have."""

    def __init__(self) -> None:
        self.shadow: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.errors: Counter[tuple[str, str]] = Counter()
        self.answers: Counter[bool] = Counter()
        self.notes: Counter[str] = Counter()
        self.policies: dict[str, list[str]] = {}

    def add(self, record: Record) -> None:
        shadow = record.get("shadow", {})
        for rule in shadow.get("rules", ()):
            if rule not in record["rules"]:
                self.shadow[rule][shadow.get("effect", "")] += 1
        failures = [*record.get("failures", ()), *shadow.get("failures", ())]
        for rule, cause in {(failure.get("rule", ""), failure.get("cause", "")) for failure in failures}:
            self.errors[rule, cause if (rule, cause) in self.errors or len(self.errors) < MAX_NAMES else OTHERS] += 1
        if "answer" in record and record["tool"] is not None and record["cause"] != "invalid_answer":
            self.answers[record["answer"].get("approved") is True] += 1


def _ranked(groups: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    return [
        {"name": name, "total": counts.total(), **{effect: counts[effect] for effect in EFFECTS}}
        for name, counts in sorted(groups.items(), key=lambda group: (-group[1].total(), group[0]))
    ]

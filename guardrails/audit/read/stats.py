"""Counting decisions by effect, tool and rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import as_text
from guardrails.events import Effect

MAX_NAMES = 10_000
"""A model can invent any number of tool names; past this many, they are counted together."""
OTHERS = "(others)"
EFFECTS = tuple(effect.value for effect in Effect)


def count(records: Iterable[Record]) -> dict[str, Any]:
    """The figures that `guardrails audit stats --json` prints."""
    events: defaultdict[tuple[str, str], int] = defaultdict(int)
    tools: dict[str, Counter[str]] = {}
    rules: defaultdict[str, Counter[str]] = defaultdict(Counter)
    details = _Details()
    policies: set[str] = set()
    first, last = "~", ""
    for record in records:
        if "loaded" in record:
            details.policies[record["policy"]] = record["loaded"].get("rules", [])
        if record["kind"] != "decision":
            details.notes[record["kind"]] += 1
            continue
        effect, hook, time = record["effect"], record["hook"], record["time"]
        events[hook, effect] += 1
        policies.add(record["policy"])
        if time < first:
            first = time
        if time > last:
            last = time
        if hook == "before_tool" and record["tool"] is not None:
            name = as_text(record["tool"])
            if (counts := tools.get(name)) is None:
                counts = tools.setdefault(name[:256] if len(tools) < MAX_NAMES else OTHERS, Counter())
            counts[effect] += 1
        for rule in record["rules"]:
            rules[rule][effect] += 1
        if "failures" in record or "shadow" in record or "answer" in record:
            details.add(record)
    loaded = {rule for policy in policies for rule in details.policies.get(policy, ())}
    hooks: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (hook, effect), number in events.items():
        hooks[hook][effect] = number
    return {
        "decisions": sum(events.values()),
        "first": first if last else None,
        "last": last or None,
        "effects": {effect: sum(counts[effect] for counts in hooks.values()) for effect in EFFECTS},
        "hooks": _ranked(hooks),
        "tools": _ranked(tools),
        "rules": _ranked(rules),
        "shadow": _ranked(details.shadow),
        "errors": [{"rule": rule, "cause": cause, "total": n} for (rule, cause), n in details.errors.most_common()],
        "answers": {"approved": details.answers[True], "declined": details.answers[False]},
        "never_matched": sorted(loaded - rules.keys() - details.shadow.keys()),
        "policies": sorted(map(str, policies)),
        "policies_without_rule_list": sorted(map(str, policies - details.policies.keys())),
        "notes": {kind: number for kind, number in details.notes.items() if kind != "loaded"},
    }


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
        if "answer" in record and record["tool"] is not None:  # with no tool, there was no such question
            self.answers[record["answer"].get("approved") is True] += 1


def _ranked(groups: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    return [
        {"name": name, "total": counts.total(), **{effect: counts[effect] for effect in EFFECTS}}
        for name, counts in sorted(groups.items(), key=lambda group: (-group[1].total(), group[0]))
    ]

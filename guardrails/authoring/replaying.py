"""What a policy would change in a log, grouped by rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from guardrails.audit.describing import event_text, shown
from guardrails.audit.lines import Progress, Source
from guardrails.audit.reading import Record, decisions, records
from guardrails.authoring.recorded import filled
from guardrails.authoring.rejudging import Rejudge, Unknown
from guardrails.cel.errors import CelError
from guardrails.cel.frame import Frame
from guardrails.cel.interop import as_data
from guardrails.engine.plans import RuleIndex
from guardrails.errors import GuardrailsError
from guardrails.events import Decision, Effect

MAX_GROUPS = 1000
UNKNOWN = "unknown"
_STRENGTH = list(Effect).index


@dataclass
class Group:
    """Decisions that change in the same way, for the same rules."""

    rules: tuple[str, ...]
    before: str
    after: str
    needs: str = ""
    """For `unknown`: what the log does not hold."""
    count: int = 0
    examples: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Replay:
    decisions: int = 0
    changed: int = 0
    unknown: int = 0
    groups: list[Group] = field(default_factory=list)
    unrecorded_hooks: list[str] = field(default_factory=list)
    """Hooks that the policy uses, and of which the log has no events."""


def replay(logs: Sequence[Source], index: RuleIndex, examples: int = 3, progress: Progress | None = None) -> Replay:
    rejudge, result, groups = Rejudge(index), Replay(), dict[tuple[object, ...], Group]()
    unrecorded = _unrecorded_hooks(logs, index)
    result.unrecorded_hooks = sorted(set().union(*unrecorded.values()))
    for record in records(*logs, progress=progress):
        if record["kind"] != "decision":
            if record["kind"] == "state_reset":
                rejudge.reset(record)
            continue
        for hook in unrecorded.pop(record["policy"], ()):
            rejudge.doubt_hook(hook)
        result.decisions += 1
        verdict = rejudge(record)
        if verdict is None or (group := _difference(record, verdict)) is None:
            continue
        result.unknown += group.after == UNKNOWN
        result.changed += group.after != UNKNOWN
        if len(groups) >= MAX_GROUPS and (group.rules, group.before, group.after, group.needs) not in groups:
            group.rules, group.needs = ("(others)",), ""
        group = groups.setdefault((group.rules, group.before, group.after, group.needs), group)
        group.count += 1
        if len(group.examples) < examples:
            group.examples.append({"id": record["id"], "time": record["time"], "event": _described(record)})
    if not result.decisions:
        raise GuardrailsError("the log has no decisions")
    result.groups = sorted(groups.values(), key=lambda group: (group.after == UNKNOWN, -group.count))
    return result


def _unrecorded_hooks(logs: Sequence[Source], index: RuleIndex) -> dict[str | None, set[str]]:
    """By policy digest. A guard logs tool calls always, and other hooks only if its policies use them."""
    wanted = set(index.hooks) - {"before_tool"}
    missing: defaultdict[str | None, set[str]] = defaultdict(wanted.copy)
    for record in decisions(*logs) if wanted else ():
        missing[record["policy"]].discard(record["hook"])
    return dict(missing)


def _difference(record: Record, verdict: Decision | Unknown) -> Group | None:
    before = record["effect"]
    if isinstance(verdict, Unknown):
        return Group(verdict.rules, before, UNKNOWN, verdict.needs)
    if verdict.effect == before:
        if before != "rewrite" or _rewrites_alike(record, verdict):
            return None
        return Group(tuple(verdict.rules), before, "another rewrite")
    is_stricter = _STRENGTH(verdict.effect) > _STRENGTH(Effect(before))
    rules, others = (verdict.rules, record["rules"]) if is_stricter else (record["rules"], verdict.rules)
    named = [name for name in rules if name not in others] or rules or ([] if is_stricter else others)
    return Group(
        tuple(named) or ("arguments" if "do not fit" in verdict.reason else "default",), before, verdict.effect
    )


def _rewrites_alike(record: Record, decision: Decision) -> bool:
    """As far as the log shows."""
    was = (set(record.get("changed", ())), bool(record.get("substituted")))
    if was != (set(decision.changed), decision.response is not None):
        return False
    inexact = [*record["masked"], *record.get("cut", ()), *record.get("inexact", ())]
    for name in decision.changed:
        if name in record.get("outcome", ()):
            old, new = record["outcome"][name], decision.outcome[name]
            pairs = {name: (old, new)}
            if type(old) is type(new) is dict:
                pairs = {f"{name}.{key}": (old.get(key, ...), new.get(key, ...)) for key in old | new}
            for path, (one, other) in pairs.items():
                try:
                    if one != as_data(Frame(), other) and not any(f"outcome.{path}" in each for each in inexact):
                        return False
                except CelError:
                    if (one is ...) != (other is ...):
                        return False
    return True


def _described(record: Record) -> str:
    return shown(event_text(filled(record)))

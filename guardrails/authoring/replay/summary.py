"""What a policy would change in a log, grouped by rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from guardrails.audit.read.blocks import Progress, Source
from guardrails.audit.reading import Record, decisions, records
from guardrails.audit.render.descriptions import event_text, shown
from guardrails.authoring.replay.replayer import Replayer, UnknownDecision
from guardrails.authoring.replay.rewrites import rewrites_alike
from guardrails.engine.decide.plans import RuleIndex
from guardrails.errors import GuardrailsError
from guardrails.events import STRENGTH, Cause, Decision, Effect
from guardrails.policy.placeholders import RULE_ID

MAX_GROUPS = 1000
UNKNOWN = "unknown"


@dataclass
class Group:
    """Decisions that change in the same way, for the same rules."""

    rules: tuple[str, ...]
    before: str
    after: str
    needs: str = ""
    """For `unknown`: what is missing from the log."""
    count: int = 0
    examples: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Replay:
    decisions: int = 0
    changed: int = 0
    unknown: int = 0
    groups: list[Group] = field(default_factory=list)
    unrecorded_hooks: list[str] = field(default_factory=list)
    """Hooks that the policy uses but for which the log has no events."""


def replay(logs: Sequence[Source], index: RuleIndex, examples: int = 3, progress: Progress | None = None) -> Replay:
    replayer, result, groups = Replayer(index), Replay(), dict[tuple[object, ...], Group]()
    unrecorded = _unrecorded_hooks(logs, index)
    allows = {rule.name for rule in index.policies.rules if rule.effect is Effect.ALLOW}
    names = index.rules_by_name
    result.unrecorded_hooks = sorted(set().union(*unrecorded.values()))
    for record in records(*logs, progress=progress):
        if record["kind"] != "decision":
            if record["kind"] == "state_reset":
                replayer.reset(record)
            continue
        for hook in unrecorded.pop(record["policy"], ()):
            replayer.mark_hook_missing(hook)
        result.decisions += 1
        if record["rules"] and record["rules"][-1].endswith(f"/{RULE_ID}") and record["rules"][-1] not in names:
            if record["hook"] == "before_tool":
                continue  # it held an unknown placeholder, so no rule was judged
            record = record | {"effect": "allow", "rules": record["rules"][:-1]}  # as the rules had decided
        replayed = replayer(record)
        if replayed is None or (group := _difference(record, replayed, index.policies.digest, allows)) is None:
            continue
        result.unknown += group.after == UNKNOWN
        result.changed += group.after != UNKNOWN
        if len(groups) >= MAX_GROUPS and (group.rules, group.before, group.after, group.needs) not in groups:
            group.rules, group.needs = ("(others)",), ""
        group = groups.setdefault((group.rules, group.before, group.after, group.needs), group)
        group.count += 1
        if len(group.examples) < examples:
            group.examples.append({"id": record["id"], "time": record["time"], "event": shown(event_text(record))})
    if not result.decisions:
        raise GuardrailsError("the log has no decisions")
    result.groups = sorted(groups.values(), key=lambda group: (group.after == UNKNOWN, -group.count))
    return result


def _unrecorded_hooks(logs: Sequence[Source], index: RuleIndex) -> dict[str | None, set[str]]:
    """The hooks missing from the log, by policy digest.

    A guard always logs tool calls, but logs other hooks only if its policies use them.
    """
    wanted = set(index.hooks) - {"before_tool"}
    missing: defaultdict[str | None, set[str]] = defaultdict(wanted.copy)
    for record in decisions(*logs) if wanted else ():
        missing[record["policy"]].discard(record["hook"])
    missing.pop(index.policies.digest, None)
    return dict(missing)


def _difference(record: Record, replayed: Decision | UnknownDecision, digest: str, allows: set[str]) -> Group | None:
    before = record["effect"]
    if isinstance(replayed, UnknownDecision):
        return Group(replayed.rules, before, UNKNOWN, replayed.needs)
    if replayed.effect == before:
        alike = before != "rewrite" or rewrites_alike(record, replayed)
        # the same policy on the same data gives the same rewrite
        if alike or (alike is None and record["policy"] == digest):
            return None
        if alike is None:
            return Group(tuple(replayed.rules), before, UNKNOWN, "all that the rewrite gave")
        return Group(tuple(replayed.rules), before, "another rewrite")
    is_stricter = STRENGTH[replayed.effect] > STRENGTH[Effect(before)]
    rules, others = (replayed.rules, record["rules"]) if is_stricter else (record["rules"], replayed.rules)
    rules = [name for name in rules if name not in allows] or rules  # name `allow` rules only if there are no others
    named = [name for name in rules if name not in others] or rules or ([] if is_stricter else others)
    return Group(
        tuple(named) or ("arguments" if replayed.cause is Cause.INVALID_ARGUMENTS else "default",),
        before,
        replayed.effect,
    )

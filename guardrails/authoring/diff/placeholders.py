"""Comparing the `placeholders` of two versions, kind by kind."""

from collections.abc import Iterator

from guardrails.authoring.diff.findings import Finding, Subject
from guardrails.policy.loader import PolicySet
from guardrails.policy.placeholders import RULE_ID, Setting

_ANSWERS = ("none", "own", "all")


def placeholder_findings(old: PolicySet, new: PolicySet) -> Iterator[Finding]:
    """A change that may show a value in more places is `unknown`, since `looser` needs an event as its proof."""
    before, after = (each.placeholders.by_kind if each.placeholders else {} for each in (old, new))
    for kind, setting in (before | after).items():
        subject = Subject.at(f"{RULE_ID} for {kind}", setting.place, kind not in after)
        if kind not in after:
            yield Finding("unknown", subject, doubt=f"`{kind}` has no placeholders now, so the model may see it")
        elif kind not in before:
            yield Finding("stricter", subject, doubt=f"the model now sees placeholders for `{kind}`")
        elif wider := ", and ".join(_wider(before[kind], setting)):
            yield Finding("unknown", subject, doubt=f"values are now {wider}")
        elif narrower := ", or ".join(_wider(setting, before[kind])):
            yield Finding("stricter", subject, doubt=f"values are no longer {narrower}")


def _wider(one: Setting, other: Setting) -> Iterator[str]:
    """Where `other` gives a value and `one` does not."""
    for tool, names in other.reveal.items():
        for name in names:
            is_literal = set(tool + name).isdisjoint("*?[")
            if not (name in one.reveal.get(tool, ()) or (is_literal and one.reveals(tool, name))):
                yield f"given to `{tool}` in `{name}`"
    if _ANSWERS.index(other.answer) > _ANSWERS.index(one.answer):
        yield f"shown to the user under `answer: {other.answer}`"
    if other.ttl > one.ttl:
        yield "kept for the longer `ttl`"

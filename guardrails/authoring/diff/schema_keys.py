"""How the comparison treats each key of a policy file. A key that is not listed here makes any change `unknown`."""

from collections.abc import Iterator

from pydantic import BaseModel

from guardrails.policy.loader import PolicySet
from guardrails.policy.source.located import Located

_TRIGGER = {"hook", "tool", "except_tool", "when"}
UNDERSTOOD = {
    # The loader resolves these into the rules, and into the fingerprints of their expressions.
    "PolicyModel": {"version", "name", "default", "mode", "include", "vars", "defs", "state", "rules"},
    "IncludeModel": {"use", "values", "name"},
    # `reason`, and `respond` on a denial, matter only if they quote what is being withheld.
    "RuleModel": {*_TRIGGER, "id", "effect", "when_python", "reason", "set", "remove", "respond", "mode", "approvers"},
    "ApproversModel": {"when", "count", "allows_self"},
    "TrackerModel": {"type", "per", "window", "sources"},
    "SourceModel": {*_TRIGGER, "value", "outcome"},
}
"""By the name of the class in `guardrails.policy.source.models`."""
NOT_COMPARED: dict[str, set[str]] = {
    "PolicyModel": {"renamed_from"},
    "TrackerModel": {"renamed_from", "start_empty", "secret"},
}
"""The keys that are known to be missing from the table above."""


def unclassified(policies: PolicySet) -> Iterator[tuple[str, Located]]:
    """Each key in the policies that is not understood, with its place."""
    for policy in policies.policies:
        yield from _below(policy.document.file.model, policy.document.file.root)


def _below(value: object, place: Located) -> Iterator[tuple[str, Located]]:
    if isinstance(value, BaseModel):
        for name in value.model_fields_set:
            key = type(value).model_fields[name].alias or name
            if name not in UNDERSTOOD.get(type(value).__name__, ()):
                yield key, place.at(key)
            elif isinstance(inner := getattr(value, name), BaseModel | list | dict):
                yield from _below(inner, place.at(key))
    elif isinstance(value, list | dict):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _below(item, place.at(step)) if isinstance(item, BaseModel) else ()

"""How the comparison treats each key of a policy file. A key that is not listed here makes any change `unknown`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from guardrails.policy.loader import PolicySet
from guardrails.policy.source.base_model import Model
from guardrails.policy.source.located import Located

_TRIGGER = {"hook", "tool", "except_tool", "when"}
_OUTCOME = {"effect", "approvers", "set", "remove", "mode"}
UNDERSTOOD = {
    "PolicyModel": {"version", "name", "renamed_from", "default", "mode", "include", "vars", "defs", "state", "rules"}
    | {"placeholders"},
    "PlaceholdersModel": {"kinds", "reveal", "answer", "ttl"},
    "IncludeModel": {"use", "values", "name"},
    # `reason`, and `respond` on a denial, matter only if they quote what is being withheld.
    "RuleModel": {*_TRIGGER, *_OUTCOME, "id", "when_python", "reason", "respond"},
    "ApproversModel": {"when", "count", "allows_self"},
    "TrackerModel": {"type", "per", "window", "sources", "renamed_from", "start_empty"},
    "SourceModel": {*_TRIGGER, "value", "outcome"},
}
"""By the name of the class in `guardrails.policy.source.models`."""
NOT_COMPARED = {"TrackerModel": {"secret"}}
"""Keys that do not alter how rules decide, so that only a change to the key itself is `unknown`."""


class Key(NamedTuple):
    """A use of a key that is not understood."""

    name: str
    place: Located
    content: str | None
    """For a key in `NOT_COMPARED`, where it applies and all that it may depend on."""


def uncompared(old: PolicySet, new: PolicySet) -> Iterator[tuple[str, Located, bool]]:
    """The keys that keep two differing versions from being compared. The bool says that the key is in `old`."""
    before, after = list(_keys(old)), list(_keys(new))
    kept = {each.content for each in before} & {each.content for each in after} - {None}
    return (
        (key.name, key.place, keys is before) for keys in (after, before) for key in keys if key.content not in kept
    )


def unclassified(policies: PolicySet) -> list[Key]:
    return [key for key in _keys(policies) if key.content is None]


def _keys(policies: PolicySet) -> Iterator[Key]:
    for document in (policy.document for policy in policies.policies):
        for steps, is_listed in _below(document.file.model, ()):
            place = document.file.root.at(*steps)
            variables = document.vars if "vars" in repr(place.value) else None
            owner = document.name if steps[1:] else None
            content = repr((owner, steps, place.value, document.shadow, variables))
            yield Key(steps[-1], place, content if is_listed else None)


def _below(value: Any, steps: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], bool]]:
    if isinstance(value, Model):
        model = type(value)
        for name in sorted(value.model_fields_set):
            inner = *steps, model.model_fields[name].alias or name
            if name not in UNDERSTOOD.get(model.__name__, ()):
                yield inner, name in NOT_COMPARED.get(model.__name__, ())
            elif isinstance(item := getattr(value, name), Model | list | dict):
                yield from _below(item, inner)
    else:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _below(item, (*steps, step)) if isinstance(item, Model) else ()

"""From a record of the log back to its event, with what the log does not hold marked as such."""

from typing import Any, TypeAlias

from guardrails.audit.paths import split_path
from guardrails.audit.reading import Record, unfaithful_paths
from guardrails.events import HOOKS, Event

Gap: TypeAlias = tuple[str | int, ...]
_NON_FINITE = ("NaN", "Infinity", "-Infinity")


class Unrecorded:
    """Stands where the log has no true value. No rule can read it, so exactly those that need it fail."""

    def __init__(self, written: Any = None) -> None:
        self.written = written


def event_of(record: Record) -> tuple[Event, list[Gap]]:
    """The event, with arguments as the host converted them if the log shows that. It takes the record's values over."""
    variables = HOOKS[record["hook"]].variables
    event: Event = {"session": record["session"], "context": record["context"]}
    gaps: list[Gap] = []
    for name in variables:
        if name in record:
            event[name] = record[name]
        else:
            event[name] = Unrecorded()
            gaps.append((name,))
    converted = record["outcome"].get("args") if "outcome" in record else None
    if is_converted := converted is not None and "args" not in record.get("changed", ()):
        event["args"] = converted
    for path in unfaithful_paths(record):
        steps = split_path(path)
        if is_converted and steps[0] == "args":
            continue
        steps = steps[1:] if is_converted and steps[:2] == ["outcome", "args"] else steps
        if steps and steps[0] in event:
            gaps += _blank(event, steps, record.get("inexact", {}).get(path))
    if not is_converted and isinstance(converted, dict) and isinstance(args := event.get("args"), dict):
        # After a rewrite, the log cannot tell a converted value or a default from a rewritten one.
        for name, value in converted.items():
            if name not in args:
                gaps.append(("args", name))
            elif type(args[name]) is str and type(value) is not str:
                gaps += _blank(event, ["args", name], None)
    if "tool" in variables:
        event["tool"] = {"name": event["tool"]}
    return event, gaps


def _blank(event: Event, steps: list[str | int], inexact: str | None) -> list[Gap]:
    """A masked key, or a path that leads nowhere, spoils the whole map that holds it."""
    holder: Any = event
    depth = 1
    while depth < len(steps) and _holds(holder[steps[depth - 1]], steps[depth]):
        holder, depth = holder[steps[depth - 1]], depth + 1
    value = holder[steps[depth - 1]]
    if inexact == "double" and value in _NON_FINITE:
        holder[steps[depth - 1]] = float(value)
        return []
    holder[steps[depth - 1]] = value if type(value) is Unrecorded else Unrecorded(value)
    return [tuple(steps[:depth])]


def _holds(container: Any, step: str | int) -> bool:
    if isinstance(step, int):
        return type(container) is list and step < len(container)
    return type(container) is dict and step in container and "[REDACTED" not in step


def filled(value: Any, stand_in: Any = None) -> Any:
    """`value` with each gap replaced by `stand_in`, or else by what the log shows there."""
    if type(value) is Unrecorded:
        return filled(value.written) if stand_in is None else stand_in
    if type(value) is dict:
        return {key: filled(item, stand_in) for key, item in value.items()}
    return [filled(item, stand_in) for item in value] if type(value) is list else value


def with_gaps_of(original: Any, value: Any) -> Any:
    """Undoes `filled`, on a value that was converted meanwhile."""
    if original == filled(original):
        return value
    if type(original) is dict and type(value) is dict:
        return {key: with_gaps_of(original.get(key), item) for key, item in value.items()}
    if type(original) is list and type(value) is list and len(original) == len(value):
        return list(map(with_gaps_of, original, value))
    return Unrecorded(filled(original))

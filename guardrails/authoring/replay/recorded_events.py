"""Rebuilding an event from a log record. Values that the log lacks (gaps) are marked as `Unrecorded`."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from guardrails.audit.masking.masker import IDENTITIES
from guardrails.audit.masking.paths import split_path
from guardrails.audit.reading import Record, unfaithful_paths
from guardrails.events import HOOKS, Event

Gap: TypeAlias = tuple[str | int, ...]
ABSENT: Any = object()
_TAG = re.compile(r"#[0-9a-f]{12}\Z")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_RESTORERS: dict[str, Callable[[Any], Any]] = {
    "double": float,
    "int": int,
    "decimal": Decimal,
    "timestamp": datetime.fromisoformat,
    "duration": lambda text: timedelta(seconds=float(text[:-1])),
    "text": lambda text: date.fromisoformat(text) if _DAY.fullmatch(text) else text,
    "set": lambda items: items,
}


class Unrecorded:
    """A placeholder for a value that the log lacks. Reading it is an error, so only the rules that need it fail."""

    def __init__(self, written: Any = None, is_pseudonym: bool = False) -> None:
        self.written = written
        self.is_pseudonym = is_pseudonym


def marked(record: Record, restore: bool = False) -> tuple[Record, list[Gap]]:
    """The record with `Unrecorded` at each gap. `restore` converts times, decimals and so on back to their types."""
    paths = unfaithful_paths(record)
    if not paths:
        return record, []
    lost = {*record["masked"], *record.get("cut", ())}
    kinds = {path: kind for path, kind in record.get("inexact", {}).items() if restore or kind == "double"}
    copy, gaps = filled(record), []
    for path in paths:
        if (steps := split_path(path)) and steps[0] in copy:
            gaps += _mark_gap(copy, steps, None if path in lost else _RESTORERS.get(str(kinds.get(path))))
    return copy, gaps


def event_of(
    record: Record, restore: bool = False, as_sent: bool = False, edited: Collection[Gap] | None = None
) -> tuple[Event, list[Gap]]:
    """The event, with arguments as the host converted them unless `as_sent`.

    `edited` are the paths that the record's rewrites may have changed, if that is known.
    """
    record, found = marked(record, restore)
    variables = HOOKS[record["hook"]].variables
    event: Event = {"session": record["session"], "context": record["context"]}
    for name in variables:
        event[name] = record[name] if name in record else Unrecorded()
    gaps: list[Gap] = [(name,) for name in variables if name not in record]
    final = None if as_sent or "outcome" not in record else _part(record["outcome"], "args")
    if final is None or final is ABSENT or "args" not in event:
        gaps += [gap for gap in found if gap[0] in event]
    else:
        gaps += [gap for gap in found if gap[0] in event and gap[0] != "args"]
        is_rewritten = "args" in record.get("changed", ())
        event["args"] = _converted(event["args"], final, ("args",), edited, gaps) if is_rewritten else final
        gaps += _gaps_in(event["args"], ("args",)) if found or is_rewritten else ()
    if "tool" in variables:
        event["tool"] = {"name": event["tool"]}
    return event, gaps


def _converted(sent: Any, final: Any, path: Gap, edited: Collection[Gap] | None, gaps: list[Gap]) -> Any:
    """Reconstruct the value that the rules saw. The log has it only before conversion and after rewrites."""
    if edited is not None and not any(path[: len(each)] == each[: len(path)] for each in edited):
        return final
    if type(sent) is type(final) is dict:
        parts = {
            key: _converted(_part(sent, key), _part(final, key), (*path, key), edited, gaps) for key in sent | final
        }
        return {key: part for key, part in parts.items() if part is not ABSENT}
    if type(sent) is type(final) is list and len(sent) == len(final):
        return [_converted(item, final[at], (*path, at), edited, gaps) for at, item in enumerate(sent)]
    if sent is ABSENT:
        gaps.append(path)  # either a default, or added by a rewrite
    is_retyped = type(sent) is str and type(final) not in (str, Unrecorded) and final is not ABSENT
    return Unrecorded(sent) if is_retyped else sent


def null_defaults_in(sent: Any, final: Any) -> Iterator[str]:
    """The names of the arguments that conversion defaulted to null, which `has` treats as absent."""
    if type(final) is dict:
        for key, value in final.items():
            if value is None and _part(sent, key) is ABSENT:
                yield key
            elif type(value) in (dict, list):
                yield from null_defaults_in(_part(sent, key), value)
    elif type(sent) is type(final) is list:
        for pair in zip(sent, final, strict=False):
            yield from null_defaults_in(*pair)


def _part(value: Any, key: str) -> Any:
    return value.get(key, ABSENT) if type(value) is dict else ABSENT


def _gaps_in(value: Any, path: Gap) -> Iterator[Gap]:
    if type(value) is Unrecorded:
        yield path
    elif type(value) in (dict, list):
        for step, item in value.items() if type(value) is dict else enumerate(value):
            yield from _gaps_in(item, (*path, step))


def _mark_gap(record: Record, steps: list[str | int], restore: Callable[[Any], Any] | None) -> list[Gap]:
    """Mark the value at `steps` as a gap. If a key is masked or missing, the whole enclosing map is marked."""
    holder: Any = record
    depth = 1
    while depth < len(steps) and _holds(holder[steps[depth - 1]], steps[depth]):
        holder, depth = holder[steps[depth - 1]], depth + 1
    gap = tuple(steps[:depth])
    value = holder[gap[-1]]
    if restore and depth == len(steps):
        with suppress(ValueError, TypeError, ArithmeticError):
            holder[gap[-1]] = restore(value)
            return []
    if type(value) is not Unrecorded:
        is_pseudonym = gap in IDENTITIES and type(value) is str and _TAG.search(value) is not None
        holder[gap[-1]] = Unrecorded(value, is_pseudonym)
    return [gap]


def _holds(container: Any, step: str | int) -> bool:
    if isinstance(step, int):
        return type(container) is list and step < len(container)
    return type(container) is dict and step in container and "[REDACTED" not in step


def filled(value: Any, stand_in: Any = None) -> Any:
    """A copy of `value` with each gap replaced by `stand_in`, or else by what the log shows there."""
    if type(value) is Unrecorded:
        return filled(value.written) if stand_in is None else stand_in
    if type(value) is dict:
        return {key: filled(item, stand_in) for key, item in value.items()}
    return [filled(item, stand_in) for item in value] if type(value) is list else value


def with_gaps_of(original: Any, value: Any) -> Any:
    """Put the gaps of `original` back into `value`, which is the result of `filled` after schema conversion."""
    if original == filled(original):
        return value
    if type(original) is dict and type(value) is dict:
        return {key: with_gaps_of(original.get(key), item) for key, item in value.items()}
    if type(original) is list and type(value) is list and len(original) == len(value):
        return list(map(with_gaps_of, original, value))
    return Unrecorded(filled(original))

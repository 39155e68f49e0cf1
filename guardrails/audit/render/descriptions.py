"""Text descriptions of a record, shared by the terminal table and the HTML report."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from guardrails.audit.masking.paths import child_path
from guardrails.audit.record import Record, blank_note
from guardrails.terminal import printable

MAX_SHOWN = 600
MAX_SHOWN_FACTS = 10
MAX_DETAIL = 20_000

_ABSENT: Any = object()
_COMMON_KEYS = frozenset(
    (*blank_note("", None, 0), "seq", "key", "hash", "cut", "inexact", "revision", "writer", "hashed_fields", "salt_id")
)
_DIFF_DEPTH = 8
_UNITS = {"text": "characters", "messages": "messages", "system": "characters"}


class Change(NamedTuple):
    path: str
    before: str
    after: str


def as_json(value: Any, indent: bool = False) -> str:
    """JSON with invisible and terminal control characters escaped."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2 if indent else None).decode()
    except TypeError:
        return '"[too deep to show]"'
    if text.replace("\n", "").isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


def as_text(value: Any) -> str:
    """A string as it is, null as nothing, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else as_json(value)


def shown(value: Any) -> str:
    """One line of limited length, with invisible and bidirectional control characters escaped."""
    text = as_text(value)
    return printable(text[:MAX_SHOWN]) + "..." * (len(text) > MAX_SHOWN)


def detail(value: Any) -> str:
    text = as_json(value, indent=True)
    return text[:MAX_DETAIL] + f"\n... and {len(text) - MAX_DETAIL:,} more characters" * (len(text) > MAX_DETAIL)


def event_text(record: Record) -> str:
    """What happened: `refund(amount=500)`, or `after_agent: 120 characters`."""
    if record["kind"] == "erased":
        return "erased: personal fields of earlier records"
    if record["kind"] != "decision":
        fields = {key: value for key, value in record.items() if key not in _COMMON_KEYS}
        return f"{record['kind']}: {_pairs(fields)}".removesuffix(": ")
    hook, args = record["hook"], record["args"]
    args = "..." if args is None and "erased" in record else args
    call = f"{as_text(record['tool'])}({_pairs(args) if isinstance(args, dict) else as_text(args)})"
    if hook == "before_tool":
        return "(no call)" if record["tool"] is None else call
    parts = [call] if record["tool"] is not None else []
    if error := record.get("error"):
        parts.append(": ".join(map(as_text, error.values())) if isinstance(error, dict) else as_text(error))
    elif "text" in record:
        parts.append(as_json(record["text"]))
    else:
        parts += [_size(record, name) for name in ("text", "messages") if name in record.get("sizes", ())]
    return f"{hook}: {' '.join(parts)}"


def remarks(record: Record) -> list[str]:
    """Who answered, which rules decided and why, and what shadow rules would have done."""
    if record["kind"] != "decision":
        return []
    lines = [f"personal fields erased at {record['erased']}"] if "erased" in record else []
    if answer := record.get("answer"):
        by = " and ".join(map(as_text, record.get("approvers") or [answer.get("by")])) or "someone unnamed"
        lines.append(f"{'approved' if answer.get('approved') is True else 'declined'} by {by}")
        if answer.get("note") and as_text(answer["note"]) not in record["reason"]:
            lines[-1] += f": {as_text(answer['note'])}"
    if summary := _rules_and_reason(record["rules"], record["reason"]):
        lines.append(summary)
    for failure in record.get("failures", ()):
        if failure.get("cause", "") not in record["reason"]:
            lines.append(f"{failure.get('rule')} failed: {failure.get('cause')}")
    lines += [f"state {name}: {shown(value)}" for name, value in record.get("state", {}).items()]
    for fact in record.get("facts", ())[:MAX_SHOWN_FACTS]:
        given = as_json(fact["args"])[1:-1] if "args" in fact else "..."
        outcome = f"failed with {fact['error']}" if "error" in fact else f"gave {as_json(fact.get('value'))}"
        lines.append(shown(f"{fact.get('function')}({given}) {outcome}"))
    if shadow := record.get("shadow"):
        rules = [rule for rule in shadow.get("rules", ()) if rule not in record["rules"]]
        lines.append(f"shadow would {shadow.get('effect')}: {_rules_and_reason(rules, shadow.get('reason', ''))}")
    return lines


def changes(record: Record) -> list[Change]:
    """The changes that rewrites made, one for each value."""
    found: list[Change] = []
    outcome = record.get("outcome", {})
    for name in record.get("changed", ()):
        if name in outcome:
            visible = list(_differences(name, record.get(name), outcome[name], 0))
            found += visible or [Change(name, "(masked)", "(masked)")]
        else:
            found.append(Change(name, _size(record, name), _size(record, f"outcome.{name}")))
    return found


def _differences(path: str, before: Any, after: Any, depth: int) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict) and depth < _DIFF_DEPTH:
        for key in before | after:
            yield from _differences(child_path(path, key), before.get(key, _ABSENT), after.get(key, _ABSENT), depth + 1)
        return
    old, new = ("(absent)" if value is _ABSENT else as_json(value) for value in (before, after))
    if old != new:
        yield Change(path, old, new)


def _size(record: Record, name: str) -> str:
    size = record.get("sizes", {}).get(name)
    if type(size) is not int:
        return "(not logged)"
    unit = _UNITS.get(name.removeprefix("outcome."))
    return f"{size:,} {unit.removesuffix('s') if size == 1 else unit}" if unit else f"size {size:,}"


def _pairs(values: Record) -> str:
    return ", ".join(f"{key}={as_json(value)}" for key, value in values.items())


def _rules_and_reason(rules: list[str], reason: str) -> str:
    return ": ".join(filter(None, (", ".join(rules), reason)))

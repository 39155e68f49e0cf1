"""Text descriptions of a record, shared by the terminal table and the HTML report."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from guardrails.audit.masking.paths import child_path
from guardrails.audit.reading import approvers_of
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
_DIFF_CONTEXT = 30
_ANSWER_HAD_NO_EFFECT = ("invalid_answer", "store_fault", "log_fault", "internal_error")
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
    return visible_json(text)


def visible_json(text: str) -> str:
    """The same JSON, with each character that cannot be seen written as an escape."""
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
    if type(value) is str and len(value) <= MAX_SHOWN and value.isprintable():
        return value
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
    lines = [_answer_text(record)] if record.get("answer") else []
    if record["kind"] != "decision":
        return lines
    if "erased" in record:
        lines.insert(0, f"personal fields erased at {record['erased']}")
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


def is_accepted(record: Record) -> bool:
    """Whether the record holds an answer that counted."""
    return "answer" in record and record["kind"] != "answer_refused" and record["cause"] not in _ANSWER_HAD_NO_EFFECT


def _answer_text(record: Record) -> str:
    answer = record["answer"]
    by = " and ".join(map(as_text, approvers_of(record) or [answer.get("by")])) or "someone unnamed"
    is_approval = answer.get("approved") is True
    if not is_accepted(record):
        return f"no effect: {by} tried to {'approve' if is_approval else 'decline'}"
    note = as_text(answer.get("note"))
    text = f"{'approved' if is_approval else 'declined'} by {by}" + f": {note}" * (note not in record["reason"])
    return text + " (more approvals are needed)" * (record.get("status") == "open")


def changes(record: Record) -> list[Change]:
    """The changes that rewrites made, one for each value."""
    found: list[Change] = []
    outcome = record.get("outcome", {})
    for name in record.get("changed", ()):
        if name in outcome:
            visible = list(_differences(name, record.get(name), outcome[name], 0))
            hidden = "masked or cut" if "cut" in record else "masked"
            found += visible or [Change(name, f"({hidden})", f"(changed in a {hidden} part)")]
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
        yield Change(path, *_around_the_difference(old, new))


def _around_the_difference(old: str, new: str) -> list[str]:
    """Shorten the start and end that two long texts share."""
    start = _needless_start(old, new)
    old, new = old[start:], new[start:]
    end = _needless_start(old[:_DIFF_CONTEXT:-1], new[:_DIFF_CONTEXT:-1])
    return ["..." * bool(start) + text[: len(text) - end] + "..." * bool(end) for text in (old, new)]


def _needless_start(old: str, new: str) -> int:
    shared = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    return shared - _DIFF_CONTEXT if shared > 2 * _DIFF_CONTEXT else 0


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

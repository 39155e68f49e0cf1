"""Reading records back, in constant memory. Every command that reads a log goes through `records`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

from guardrails.audit.errors import AuditError
from guardrails.audit.layout import VERSION
from guardrails.audit.read.blocks import Block, Progress, Source, blocks, log_paths
from guardrails.audit.read.collected import RecordLines, is_one_log, sorting_table
from guardrails.audit.read.migration import upgrade
from guardrails.audit.record import COMMON_FIELDS, Record, blank_note
from guardrails.events import HOOKS, Cause, Effect

__all__ = ["Record", "decisions", "records", "seconds", "unfaithful_paths", "user_of"]

_TOO_DEEP_BYTES = 2 * 255
_INVALID = (ValueError, TypeError, KeyError, AttributeError)
_EFFECTS = frozenset(effect.value for effect in Effect)
_CAUSES = frozenset(cause.value for cause in Cause)
_KEYS = COMMON_FIELDS | {"seq", "hash"}
_CHECKED_TOGETHER = (("kind", "hook", "effect", "cause"), ("seq", "hash"))
_GAPS = """
    SELECT writer, max(seq) - min(seq) + 1 - count(DISTINCT seq) AS missing FROM lines
    WHERE writer != '' GROUP BY writer HAVING missing
"""
_SHAPES: dict[str, Any] = {
    "revision": str,
    "erased": str,
    "salt_id": str,
    "cut": [str],
    "changed": [str],
    "inexact": {},
    "sizes": {},
    "failures": [{"rule": str, "cause": str}],
    "shadow": {"effect": str, "rules": [str], "reason": str, "failures": [{"rule": str, "cause": str}]},
    "answer": {},
    "facts": [{"function": str}],
    "state": {},
    "loaded": {"effects": {}, "rules": [str], "functions": [str]},
    "outcome": {},
}


def records(
    *sources: Source, progress: Progress | None = None, on_damage: Callable[[str], object] | None = None
) -> Iterator[Record]:
    """The records of the logs, oldest first, rotated files included. With no source, the default log is read.

    One log file is read in its own order. Anything else is merged by time, and a record found twice is given once.
    An invalid line raises `AuditError`, or is passed to `on_damage` if that is given. An unfinished last line is
    skipped. Hashes are not checked here; `guardrails.audit.read.verify.verify` does that.
    """
    logs = log_paths(sources)
    if not is_one_log(logs):
        yield from _merged(RecordLines(logs, progress), on_damage)
        return
    for block in blocks(logs, progress):
        yield from parse_block(block, on_damage)


def _merged(lines: RecordLines, on_damage: Callable[[str], object] | None) -> Iterator[Record]:
    rows = (
        (record["time"], writer, record["seq"], orjson.dumps(record))
        for writer, block in lines
        for record in parse_block(block, on_damage)
    )
    with sorting_table("time, writer, seq, record") as database:
        database.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", rows)
        # A record that is damaged beyond recognition passes for an application's line, but it leaves a gap.
        for writer, missing in database.execute(_GAPS).fetchall():
            problem = f"the records of writer {writer} have gaps ({missing:,} missing); `audit verify` locates them"
            (on_damage or logging.getLogger("guardrails").warning)(problem)
        now, seen = "", set[str]()
        for time, data in database.execute("SELECT time, record FROM lines ORDER BY time, writer, seq, rowid"):
            record = orjson.loads(data)
            if time != now:
                now, seen = time, set()
            if record["id"] not in seen:
                seen.add(record["id"])
                yield record


def decisions(*sources: Source, progress: Progress | None = None) -> Iterator[Record]:
    """Like `records`, but only the decisions."""
    return (record for record in records(*sources, progress=progress) if record["kind"] == "decision")


def parse_block(block: Block, on_damage: Callable[[str], object] | None) -> Iterator[Record]:
    for number, line in enumerate(block.lines, block.first_line):
        record: Any = None
        try:
            record = orjson.loads(line)
            if "cause" not in record:
                upgrade(record)
            is_valid = _is_valid(record, len(line) > _TOO_DEEP_BYTES)
        except _INVALID:
            is_valid = False
        if is_valid:
            yield record
        elif line.strip():
            problem = f"{block.path}:{number}: {_fault(record)}"
            if on_damage is None:
                raise AuditError(problem)
            on_damage(problem)


def _is_valid(record: Any, may_be_deep: bool) -> bool:
    """Whether the fields that the library fills in have the right types. An invalid record may also raise."""
    if not (record["v"] == VERSION and record.keys() >= _KEYS):
        return False
    time = record["time"]
    if not (len(time) == 27 and time[4:20:3] == "--T::." and time[26] == "Z" and datetime.fromisoformat(time)):
        return False
    effect = record["effect"]
    is_decision = effect in _EFFECTS and record["hook"] in HOOKS and record["cause"] in _CAUSES
    if not (is_decision if record["kind"] == "decision" else effect is None):
        return False
    rules, masked, policy = record["rules"], record["masked"], record["policy"]
    if not (type(rules) is type(masked) is list and (type(policy) is str or policy is None)):
        return False
    "".join((record["kind"], record["id"], record["reason"], *rules, *masked))  # the quickest test that all are text
    if may_be_deep:
        orjson.dumps(record)  # orjson reads deeper nesting than it can write, and commands write records
    seq = record["seq"]
    return (
        type(seq) is int
        and (0 < seq < 2**63 or not (seq or record["hash"]))
        and (len(record) == len(_KEYS) or _fits(record, _SHAPES))
    )


def _fits(value: Any, shape: Any) -> bool:
    if type(shape) is dict:
        return type(value) is dict and all(_fits(value[key], shape[key]) for key in shape.keys() & value.keys())
    if type(shape) is list:
        return type(value) is list and all(_fits(item, shape[0]) for item in value)
    return type(value) is shape


def _fault(record: Any) -> str:
    if not isinstance(record, dict):
        return "the line is not a decision record: it is not one JSON object"
    version = record.get("v")
    if type(version) is int and version > VERSION:
        return f"the record is of version {version}, and this release reads version {VERSION}"
    if missing := _KEYS - record.keys() - {"cause"}:
        return f"the line is not a decision record: it lacks `{min(missing)}`"
    return f"the line is not a decision record: {_invalid_field(record)} has the wrong type or format"


def _invalid_field(record: Record) -> str:
    """Found by copying the fields into a valid record, since `_is_valid` is written for speed and names none."""
    valid = blank_note("note", None, 0) | {"seq": 1, "hash": ""}
    alone = [(name,) for name in record if not any(name in group for group in _CHECKED_TOGETHER)]
    for names in (*alone, *_CHECKED_TOGETHER):
        with suppress(*_INVALID):
            if _is_valid(valid | {name: record[name] for name in names}, may_be_deep=True):
                continue
        return " or ".join(f"`{name:.100}`" for name in names)
    return "a field"


def seconds(record: Record) -> float:
    """The record's time, as the guard's clock gave it."""
    return datetime.fromisoformat(record["time"]).timestamp()


def unfaithful_paths(record: Record) -> list[str]:
    """Every path at which the record differs from the original event. `paths.split_path` parses one."""
    return [*record["masked"], *record.get("cut", ()), *record.get("inexact", ())]


def user_of(record: Record) -> Any:
    """`context.user.id`, else `context.user.email`, else `context.user` if that is no map."""
    context = record["context"]
    user = context.get("user") if isinstance(context, dict) else None
    return user.get("id", user.get("email")) if isinstance(user, dict) else user


def approvers_of(record: Record) -> list[Any]:
    """Everyone who approved, if that was more than one person."""
    approvers = record.get("approvers")
    return approvers if type(approvers) is list else []


def people_of(record: Record) -> list[Any]:
    """The user, and whoever answered."""
    found = [user_of(record)]
    if "answer" in record:
        found += [record["answer"].get("by"), *approvers_of(record)]
    return [person for person in found if person is not None]

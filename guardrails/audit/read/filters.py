"""Filtering records by the options of `guardrails audit`."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import translate
from pathlib import Path
from typing import Any

from guardrails.audit.chain import key_from_environment
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import live_name, salt_file
from guardrails.audit.masking.pseudonyms import SALT_BYTES, tag
from guardrails.audit.reading import user_of
from guardrails.audit.record import Record, timestamp
from guardrails.durations import to_seconds

RecordFilter = Callable[[Record], bool]


def selector(
    logs: Sequence[Path],
    *,
    tool: Sequence[str] = (),
    effect: Sequence[str] = (),
    rule: Sequence[str] = (),
    hook: Sequence[str] = (),
    session: Sequence[str] = (),
    user: Sequence[str] = (),
    id: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
) -> RecordFilter | None:
    """A predicate that is true if a record has one of the values of every filter given; `None` if none is given."""
    tests: list[RecordFilter] = []
    if effect:
        tests.append(lambda record: record["effect"] in effect)
    if hook:
        tests.append(lambda record: record["hook"] in hook)
    if since:
        start = parse_time(since)
        tests.append(lambda record: record["time"] >= start)
    if until:
        end = parse_time(until)
        tests.append(lambda record: record["time"] < end)
    if tool:
        is_tool = _globs(tool)
        tests.append(lambda record: isinstance(record["tool"], str) and bool(is_tool(record["tool"])))
    if rule:
        is_rule = _globs([*rule, *(f"*/{each}" for each in rule)])
        tests.append(lambda record: any(map(is_rule, record["rules"] + record.get("shadow", {}).get("rules", []))))
    if session:
        is_session = _identities(session, logs)
        tests.append(lambda record: is_session(record["session"]))
    if user:
        is_user = _identities(user, logs)
        tests.append(lambda record: any(map(is_user, _people(record))))
    if id:
        is_call = _identities(id, logs)
        tests.append(lambda record: is_call(record["call_id"]) or _has_id(record, tuple(id)))
    return (lambda record: all(test(record) for test in tests)) if tests else None


def parse_time(text: str) -> str:
    """A record's `time` for an age such as `2h`, or for an ISO 8601 date or time, in UTC unless it has an offset."""
    with suppress(ValueError):
        return timestamp(max(0, time.time() - to_seconds(text)))
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(max(0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
    except ValueError:
        raise AuditError(f"cannot read the time `{text}`; write it as `2h`, `7d` or `2026-05-01T14:30`") from None


def _people(record: Record) -> list[Any]:
    return [user_of(record), record.get("answer", {}).get("by"), *record.get("approvers", ())]


def _globs(patterns: Sequence[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, patterns))).match


def _has_id(record: Record, starts: tuple[str, ...]) -> bool:
    return record["id"].startswith(starts) or str(record.get("answer", {}).get("question")).startswith(starts)


def _identities(wanted: Sequence[str], logs: Sequence[Path]) -> Callable[[Any], bool]:
    """Match identities. A masked one matches its `#tag`, and also its real value if the key or salt is available."""
    salts = [salt_file(live_name(log)) for log in logs]
    secrets = [key_from_environment(), *(salt.read_bytes()[:SALT_BYTES] for salt in salts if salt.is_file())]
    tags = (
        *(tag(secret, identity) for secret in secrets if secret for identity in wanted),
        *(identity for identity in wanted if identity.startswith("#")),
    )
    return lambda value: value is not None and (str(value) in wanted or str(value).endswith(tags))

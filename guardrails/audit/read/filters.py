"""Filtering records by the options of `guardrails audit`."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any

from guardrails.audit.chain import KEY_VARIABLE, Chain, key_from_environment
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import live_name, salt_file
from guardrails.audit.masking.pseudonyms import salt_id, split_salts, tag
from guardrails.audit.reading import people_of
from guardrails.audit.record import Record, timestamp
from guardrails.durations import to_seconds
from guardrails.sensitive import KINDS, redact

RecordFilter = Callable[[Record], bool]

_TAG = re.compile(r"#[0-9a-f]{12}\Z")
_OTHER_MARKER = re.compile(rf"\[REDACTED:(?!(?:{'|'.join(KINDS)})\])")
"""Left by `mask_paths` or an application's own kind, either of which can hide any value."""


def selector(
    secrets: "Secrets",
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
        tests.append(secrets.matcher("session", session, lambda record: [record["session"]]))
    if user:
        tests.append(secrets.matcher("user", user, people_of))
    if id:
        is_call = secrets.matcher("id", id, lambda record: [record["call_id"]])
        tests.append(lambda record: _has_id(record, tuple(id)) or is_call(record))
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


def _globs(patterns: Sequence[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, patterns))).match


def _has_id(record: Record, starts: tuple[str, ...]) -> bool:
    return record["id"].startswith(starts) or str(record.get("answer", {}).get("question")).startswith(starts)


class Secrets:
    """The key and salts with which a real identity can be matched to its pseudonym."""

    def __init__(self, logs: Sequence[Path], shared_salt: bytes | None, warn: Callable[[str], object]) -> None:
        files = [salt_file(live_name(log)) for log in logs]
        key = key_from_environment()
        salts = [salt for file in files if file.is_file() for salt in split_salts(file.read_bytes())]
        salts += [shared_salt] if shared_salt else []
        self._all = [key, *salts] if key else salts
        self._ids = set(map(salt_id, self._all))
        self._key_id, self._has_salt = (Chain(key).key_id or b"").decode(), bool(salts)
        self._warn = cache(warn)

    def matcher(self, option: str, wanted: Sequence[str], values: Callable[[Record], list[Any]]) -> RecordFilter:
        """A masked identity matches its `#tag`, and its real value if the secret is here. If it is not, this warns."""
        real = [each for each in wanted if not _TAG.search(each)]
        endings = (
            *(tag(secret, each) for secret in self._all for each in real),
            *(each for each in wanted if each.startswith("#")),
        )
        last_parts = tuple(f"/{each}" for each in real if option == "session")  # hosts log `USER/SESSION`
        looks_sensitive = any(redact(each, KINDS) != each for each in real)

        def matches(record: Record) -> bool:
            for value in (str(each) for each in values(record) if each is not None):
                untagged = _TAG.sub("", value)
                if value in wanted or value.endswith(endings) or untagged.endswith(last_parts):
                    return True
                may_hide = untagged != value and real and (looks_sensitive or _OTHER_MARKER.search(value))
                if may_hide and not self._made(record):
                    need = f"set {KEY_VARIABLE}" if "key" in record else "give --state, or restore the file LOG.salt"
                    self._warn(
                        f"--{option} cannot search some records, because the secret behind their pseudonyms is "
                        f"missing; {need}, or search for the #tag"
                    )
            return False

        return matches

    def _made(self, record: Record) -> bool:
        if "salt_id" in record:
            return record["salt_id"] in self._ids
        return record["key"] == self._key_id if "key" in record else self._has_salt

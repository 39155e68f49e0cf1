"""Reading trackers' values without their policy."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.stores.base import Store
from guardrails.state.trackers import backlog
from guardrails.state.trackers.tracker import PARSE_ERRORS, kind_of


class Entry(NamedTuple):
    """One key of one tracker."""

    tracker: str
    key: Any
    """The value of `per`, or a digest of it. `StateManager.reset` takes either."""
    value: Any
    """A number, a bool, or a list of a set's items or a text's passages."""
    type: str


def entries(store: Store, name: str | None, now: float, hide_idle: bool, span: int | None = None) -> Iterator[Entry]:
    """The keys of one tracker or of all, sorted. `span` replaces the window that each value was last used with."""
    for key, record in sorted(store.scan(records.VALUES if name is None else records.values_prefix(name)).items()):
        is_expired = records.kept_until(record) <= now
        entry = _entry(store, key, record, now, span)
        if not is_expired or (entry.value and not hide_idle):
            yield entry


def _entry(store: Store, key: str, record: str, now: float, span: int | None) -> Entry:
    name, per_value = records.split_key(key)
    try:
        stamp, body = record[records.HEADER_SIZE :].split("|", 1)
        kind, _, stored_span = stamp.split(" ")
        if backlog.pointer_in(body):
            body = _with_backlog(store, key)
        value = kind_of(kind).read(body, round(now * records.MICROSECONDS), int(stored_span) if span is None else span)
        value = float(value) if isinstance(value, Decimal) else value
        return Entry(name, per_value, value if isinstance(value, int | float) else list(value), kind)
    except (*PARSE_ERRORS, KeyError):
        raise damaged(f"tracker `{name}`") from None


def _with_backlog(store: Store, key: str) -> str:
    """All of a key's lines, including its backlog, from one consistent read."""
    found = store.read([key, records.BACKLOGS + key])
    body = (found[key] or "").partition("|")[2]
    if (pointer := backlog.pointer_in(body)) is None:
        return body
    _, older = (found[records.BACKLOGS + key] or "").split("|", 1)
    return older + pointer.newer

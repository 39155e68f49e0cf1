"""What a store knows about the guards that use a tracker: their longest window, and how they define it."""

from functools import lru_cache
from typing import NamedTuple

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode
from guardrails.state.trackers.tracker import Tracker

LEASE_SECONDS = 7 * records.DAY
"""How long a window is honoured after the last guard that has it was seen."""


class Origin(NamedTuple):
    """Where and how a tracker is defined. This stays the same when it or its policy is renamed."""

    files: list[str]
    definition: str
    """A digest of the tracker's `window` and `from`."""
    rules: str
    """A digest of the ids of the rules in `files`."""
    keying: str
    """A digest of the defs that `per` reads."""


UNKNOWN = Origin([], "", "", "")


class Usage(NamedTuple):
    span: int
    """The longest window in use, in microseconds; 0 for none."""
    seen: float
    """When a guard with that window was last seen."""
    origin: Origin
    is_secret: bool
    """Whether its values are secret, in which case those stored before have been made digests."""

    def to_record(self) -> str:
        return records.header(records.FOREVER) + encode(self)


@lru_cache(maxsize=1024)
def parse(record: str) -> Usage:
    records.kept_until(record)
    try:
        span, seen, origin, is_secret = decode(record[records.HEADER_SIZE :])
        return Usage(span, seen, Origin(*origin), is_secret)
    except (ValueError, TypeError):
        raise damaged("a tracker's use") from None


def longest_span(record: str | None, tracker: Tracker, now: float) -> int:
    """The window for which events must be kept: the tracker's own, or another guard's."""
    if record is None or not tracker.span:
        return tracker.span
    span, seen, _, _ = parse(record)
    return tracker.span if now > seen + LEASE_SECONDS else span and max(span, tracker.span)


def renewed(record: str | None, tracker: Tracker, origin: Origin, now: float) -> str:
    """The record after a guard with `tracker` was seen. It changes at most daily, so most loads write nothing."""
    span = longest_span(record, tracker, now)
    if record and (old := parse(record)).span == span and (span != tracker.span or now < old.seen + records.DAY):
        now = old.seen
    return Usage(span, now, origin, tracker.secret_values).to_record()

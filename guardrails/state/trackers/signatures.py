"""A signature records the `type` and `per` of a tracker's stored values. It is written with the first value."""

from typing import NamedTuple

from guardrails.state.errors import TrackerChangedError, damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode
from guardrails.state.trackers.tracker import Tracker

_HEADER = records.header(records.FOREVER)


class Signature(NamedTuple):
    meaning: str
    type: str
    per: str
    retention: float
    """The minimum time, in seconds, for which every unused value is kept."""

    def check(self, tracker: Tracker) -> None:
        if self.type != tracker.type:
            raise TrackerChangedError(tracker.name, f"is stored with type `{self.type}`, not `{tracker.type}`")
        if self.meaning != tracker.identity:
            raise TrackerChangedError(tracker.name, f"is stored per `{self.per}`, not `{_one_line(tracker.per)}`")


def sign(tracker: Tracker, retention: float) -> str:
    signature = Signature(tracker.identity, tracker.type, _one_line(tracker.per), retention)
    return _HEADER + encode(signature._asdict())


def matches(record: str, tracker: Tracker) -> bool:
    """A fast check that `parse` and `check` would succeed."""
    return record.startswith(f'{_HEADER}{{"meaning":"{tracker.identity}"')


def parse(record: str, tracker: Tracker) -> Signature:
    records.kept_until(record)
    try:
        return Signature(**decode(record[records.HEADER_SIZE :]))
    except (ValueError, TypeError):
        raise damaged(f"tracker `{tracker.name}`") from None


def _one_line(source: str) -> str:
    return " ".join(source.split())

"""The record of what a tracker's stored values mean. It is written with the first of them."""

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
    """The seconds for which every idle value is known to be kept."""

    def check(self, tracker: Tracker) -> None:
        if self.type != tracker.type:
            raise TrackerChangedError(tracker.name, f"is stored with type `{self.type}`, not `{tracker.type}`")
        if self.meaning != tracker.meaning:
            raise TrackerChangedError(tracker.name, f"is stored per `{self.per}`, not `{_one_line(tracker.per)}`")


def sign(tracker: Tracker, retention: float) -> str:
    signature = Signature(tracker.meaning, tracker.type, _one_line(tracker.per), retention)
    return _HEADER + encode(signature._asdict())


def is_of(record: str, tracker: Tracker) -> bool:
    """A quick way to tell that `parse` and `check` would find nothing wrong."""
    return record.startswith(f'{_HEADER}{{"meaning":"{tracker.meaning}"')


def parse(record: str, tracker: Tracker) -> Signature:
    records.kept_until(record)
    try:
        return Signature(**decode(record[records.HEADER_SIZE :]))
    except (ValueError, TypeError):
        raise damaged(f"tracker `{tracker.name}`") from None


def _one_line(source: str) -> str:
    return " ".join(source.split())

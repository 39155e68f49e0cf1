"""A signature records the `type` and `per` of a tracker's stored values, or the name that they were moved to."""

from typing import NamedTuple

from guardrails.state.errors import TrackerChangedError, TrackerRenamedError, damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode
from guardrails.state.trackers.tracker import Tracker

MOVING, MOVED = "moving", "moved"
_RENAMED = "renamed to "
_HEADER = records.header(records.FOREVER)


class Signature(NamedTuple):
    """Release 0.1.0 may share the store, and refuses any other field."""

    meaning: str
    """The `identity` of the values. After a rename: `MOVING`, and then `MOVED`."""
    type: str
    per: str
    retention: float
    """The minimum time, in seconds, for which every unused value is kept; 0 if that is not known."""

    @property
    def successor(self) -> str | None:
        return self.type.removeprefix(_RENAMED) if self.type.startswith(_RENAMED) else None

    def fits(self, tracker: Tracker) -> bool:
        return self.type == tracker.type and (self.meaning == tracker.identity or tracker.means_per(self.per))

    def check(self, tracker: Tracker) -> None:
        """Raise unless the values are the tracker's. If only the spelling of `per` differs, the tracker adopts it."""
        if self.successor:
            advice = f"use that name, or add `renamed_from: {self.successor}` to move its values back"
            raise TrackerRenamedError(tracker.name, f"was renamed to `{self.successor}`; {advice}")
        if self.type != tracker.type:
            raise TrackerChangedError(tracker.name, f"is stored with type `{self.type}`, not `{tracker.type}`")
        if not self.fits(tracker):
            raise TrackerChangedError(tracker.name, f"is stored per `{self.per}`, not `{_one_line(tracker.per)}`")
        tracker.adopt(self.meaning)

    def to_record(self) -> str:
        return _HEADER + encode(self._asdict())


def sign(tracker: Tracker, retention: float) -> str:
    return Signature(tracker.identity, tracker.type, _one_line(tracker.per), retention).to_record()


def renamed(signature: Signature, successor: str, meaning: str) -> str:
    return signature._replace(type=_RENAMED + successor, meaning=meaning).to_record()


def matches(record: str, tracker: Tracker) -> bool:
    """A fast check that `parse` and `check` would succeed."""
    return record.startswith(f'{_HEADER}{{"meaning":"{tracker.identity}"')


def parse(record: str, name: str) -> Signature:
    records.kept_until(record)
    try:
        return Signature(**decode(record[records.HEADER_SIZE :]))
    except (ValueError, TypeError):
        raise damaged(f"tracker `{name}`") from None


def _one_line(source: str) -> str:
    return " ".join(source.split())

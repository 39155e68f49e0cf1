"""Atomic steps over a store, and looking after what it holds."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from guardrails.state import contention
from guardrails.state.errors import StateError, TrackerChangedError, UnavailableError, damaged
from guardrails.state.format import records
from guardrails.state.question import Question, open_question
from guardrails.state.stores.base import Store
from guardrails.state.trackers import backlog, signatures
from guardrails.state.trackers.tracker import KINDS, Tracker
from guardrails.state.transaction import DAMAGE, Transaction, fresh_header, retention

T = TypeVar("T")

DEFAULT_IDLE = 30 * 24 * 3600.0
PRUNE_EVERY_SECONDS = 3600.0
REWRITE_BATCH = 200

_ALL: Any = object()


class Entry(NamedTuple):
    """One key of one tracker."""

    tracker: str
    key: Any
    """The value of `per`, or `sha256:...` for a long one. `StateManager.reset` takes either."""
    value: Any
    """A number, a bool, or a list of a set's items or a text's passages."""
    type: str


class StateManager:
    """Trackers and questions in one store. A value unused for `idle` seconds, and for its window, is forgotten."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time, idle: float = DEFAULT_IDLE) -> None:
        if not idle > 0:
            raise StateError("the time for which idle state is kept must be positive")
        self.store = store
        self.clock = clock
        self.idle = min(idle, records.FOREVER)
        self._prune_at = 0.0
        self._copies = backlog.Copies()
        # A right guess saves a read. In memory that is nothing, and over a network a wrong one costs a round trip.
        self._recent: dict[str, str] | None = {} if store.blocks and not store.remote else None

    def transact(self, work: Callable[[Transaction], T], keys: Iterable[str] = ()) -> T:
        """Run `work` as one atomic step. It is run again if others got in first, so it must have no other effects.

        `keys` are fetched together at the first read.
        """
        ahead = tuple(keys)
        transaction = Transaction(self.store, self.clock(), self.idle, ahead, self._copies, self._recent)
        result = work(transaction)
        if not transaction.commit():
            return self._contend(work, ahead, transaction)
        if transaction.now >= self._prune_at and transaction.wrote:
            self._prune(transaction.now)
        return result

    def verify(self, trackers: Iterable[Tracker]) -> None:
        """Raise `TrackerChangedError` if a tracker's stored values meant something else.

        If the store is unavailable this returns, and each tracker is checked when it is used.
        """
        by_key = {records.SIGNATURES + tracker.name: tracker for tracker in trackers}
        with suppress(UnavailableError):
            for key, record in (self.store.read(list(by_key)) if by_key else {}).items():
                if record is not None:
                    self._adopt(by_key[key], key, record)

    def value(self, tracker: Tracker, per_value: Any) -> Any:
        """What a rule would read now. Looking does not count as use."""
        return Transaction(self.store, self.clock(), self.idle, (), self._copies).read(tracker, tracker.key(per_value))

    def entries(self, tracker_name: str | None = None) -> list[Entry]:
        """Every key that is kept, of one tracker or of all, in order."""
        now = self.clock()
        stored = self.store.scan(records.VALUES if tracker_name is None else records.values_prefix(tracker_name))
        kept = [(key, record) for key, record in sorted(stored.items()) if records.kept_until(record) > now]
        return [self._entry(key, record, now) for key, record in kept]

    def reset(self, tracker_name: str, per_value: Any = _ALL) -> int:
        """Forget one key, or else the whole tracker with its `type` and `per`. Gives the number of keys forgotten."""
        prefix = records.values_prefix(tracker_name)
        if per_value is not _ALL:
            return self._rewrite([prefix + records.label(per_value)], lambda record: None)
        # The signature goes first, so that a key that is created meanwhile brings a new one.
        self._rewrite([records.SIGNATURES + tracker_name], lambda record: None)
        return self._rewrite(list(self.store.scan(prefix)), lambda record: None)

    def questions(self) -> list[Question]:
        """The open questions, oldest first."""
        now = self.clock()
        found = (open_question(record, now) for record in self.store.scan(records.QUESTIONS).values())
        return sorted(filter(None, found), key=lambda question: (question.asked, question.id))

    def _contend(self, work: Callable[[Transaction], T], ahead: tuple[str, ...], lost: Transaction) -> T:
        def begin(contested: list[str]) -> Transaction:
            return Transaction(self.store, self.clock(), self.idle, tuple({*ahead, *contested}), self._copies)

        return contention.retry(self.store, begin, work, lost)

    def _prune(self, now: float) -> None:
        self._prune_at = now + PRUNE_EVERY_SECONDS
        with suppress(StateError):  # the transaction is committed, so its result must reach the caller
            if not self.store.prune(now):
                self._prune_at = now

    def _adopt(self, tracker: Tracker, key: str, record: str) -> None:
        """Bring what is stored for `tracker` in line with its definition, where that loses nothing."""
        now = self.clock()
        signature = signatures.parse(record, tracker)
        needed = retention(tracker, self.idle)
        try:
            signature.check(tracker)
        except TrackerChangedError:
            if any(records.kept_until(value) > now for value in self.store.scan(tracker.prefix).values()):
                raise
            self.store.commit({key: record}, {key: None}, now)
            return
        if needed > signature.retention:
            # Otherwise an idle key would be pruned while still inside its lengthened window.
            header = fresh_header(tracker, now, self.idle)
            self._rewrite(
                list(self.store.scan(tracker.prefix)),
                lambda value: max(value, header + value[len(header) :]) if records.kept_until(value) > now else None,
            )
        if needed != signature.retention:
            self.store.commit({key: record}, {key: signatures.sign(tracker, needed)}, now)

    def _rewrite(self, keys: list[str], change: Callable[[str], str | None]) -> int:
        """Apply `change` to each record at `keys` and to its backlog, and count the keys."""
        count = 0
        for start in range(0, len(keys), REWRITE_BATCH):
            batch = keys[start : start + REWRITE_BATCH]
            with self.store.turn(batch):
                stored = self.store.read([*batch, *(records.BACKLOGS + key for key in batch)])
                writes = {key: change(record) for key, record in stored.items() if record is not None}
                if not self.store.commit(stored, writes, self.clock()):
                    raise UnavailableError("the state store is too busy; try again")
            count += len(writes.keys() & batch)
        return count

    def _entry(self, key: str, record: str, now: float) -> Entry:
        name, per_value = records.split_key(key)
        try:
            stamp, body = record[records.HEADER_SIZE :].split("|", 1)
            kind, _, span = stamp.split(" ")
            if backlog.pointer_in(body):
                body = self._with_backlog(key)
            value = KINDS[kind].read(body, round(now * records.MICROSECONDS), int(span))
            return Entry(name, per_value, value if isinstance(value, int | float) else list(value), kind)
        except (*DAMAGE, KeyError):
            raise damaged(f"tracker `{name}`") from None

    def _with_backlog(self, key: str) -> str:
        """All of a key's lines, as of one moment."""
        found = self.store.read([key, records.BACKLOGS + key])
        body = (found[key] or "").partition("|")[2]
        if (pointer := backlog.pointer_in(body)) is None:
            return body
        _, older = (found[records.BACKLOGS + key] or "").split("|", 1)
        return older + pointer.newer

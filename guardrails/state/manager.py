"""Running transactions on a store, and listing, resetting and pruning its contents."""

import os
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
from guardrails.state.transaction import PARSE_ERRORS, Receipt, Transaction, fresh_header, retention

T = TypeVar("T")

DEFAULT_IDLE = 30 * 24 * 3600.0
PRUNE_EVERY_SECONDS = 3600.0
REWRITE_BATCH = 200
RESET_NOTE_SECONDS = 24 * 3600.0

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
    """Trackers and questions in one store. A value expires once unused for both `idle` seconds and its window."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time, idle: float = DEFAULT_IDLE) -> None:
        if not idle > 0:
            raise StateError("the idle time after which state expires must be positive")
        self.store = store
        self.clock = clock
        self.idle = min(idle, records.FOREVER)
        self._prune_at = 0.0
        self._backlog_cache = backlog.BacklogCache()
        # Caching our own last writes saves a read when they are still current. That only pays on a local disk: memory
        # reads are free, and over a network a stale entry costs an extra round trip.
        self._recent: dict[str, str] | None = {} if store.blocks and not store.remote else None

    def transact(self, work: Callable[[Transaction], T], keys: Iterable[str] = ()) -> T:
        """Run `work` atomically. It is run again after a conflict, so it must have no other side effects.

        `keys` are fetched together at the first read.
        """
        prefetch = tuple(keys)
        transaction = Transaction(self.store, self.clock(), self.idle, prefetch, self._backlog_cache, self._recent)
        result = work(transaction)
        if not transaction.commit():
            return self._retry(work, prefetch, transaction)
        if transaction.now >= self._prune_at and transaction.wrote:
            self._prune(transaction.now)
        return result

    def give_back(self, receipt: Receipt | None) -> None:
        """Undo a committed transaction's adds in one step, keeping all that others have added since.

        The receipt is used up, even if this raises `StateError`: a commit that timed out may have been applied.
        """
        if not receipt:
            return
        adds, receipt[:] = receipt[::-1], []

        def undo(transaction: Transaction) -> None:
            for add in adds:
                transaction.undo(add)

        self.transact(undo, {key for add in adds for key in (add[1], records.RESETS + add[0].name)})

    def shared_secret(self, name: str, proposed: bytes | None = None) -> bytes:
        """A small value that all users of the store agree on: the first to ask stores `proposed`, or 32 random bytes.

        Each call reads the store. Raises `StateError`.
        """
        key = records.SECRETS + name
        while (record := self.store.read([key])[key]) is None:
            value = os.urandom(32) if proposed is None else proposed
            self.store.commit({key: None}, {key: records.header(records.FOREVER) + value.hex()}, self.clock())
        try:
            return bytes.fromhex(record[records.HEADER_SIZE :])
        except ValueError:
            raise damaged(f"the secret `{name}`") from None

    def verify(self, trackers: Iterable[Tracker]) -> None:
        """Raise `TrackerChangedError` if a tracker's values were stored with another `type` or `per`.

        If the store is unavailable this returns, and each tracker is checked when it is used.
        """
        by_key = {records.SIGNATURES + tracker.name: tracker for tracker in trackers}
        with suppress(UnavailableError):
            for key, record in (self.store.read(list(by_key)) if by_key else {}).items():
                if record is not None:
                    self._reconcile(by_key[key], key, record)

    def value(self, tracker: Tracker, per_value: Any) -> Any:
        """The value that a rule would read now. This does not extend the value's lifetime."""
        return Transaction(self.store, self.clock(), self.idle, (), self._backlog_cache).read(
            tracker, tracker.key(per_value)
        )

    def entries(self, tracker_name: str | None = None) -> list[Entry]:
        """Every unexpired key of one tracker, or of all trackers, in sorted order."""
        now = self.clock()
        stored = self.store.scan(records.VALUES if tracker_name is None else records.values_prefix(tracker_name))
        kept = [(key, record) for key, record in sorted(stored.items()) if records.kept_until(record) > now]
        return [self._entry(key, record, now) for key, record in kept]

    def reset(self, tracker_name: str, per_value: Any = _ALL) -> int:
        """Delete one key, or the whole tracker with its stored `type` and `per`. Returns the number of keys deleted."""
        prefix = records.values_prefix(tracker_name)
        self._note_reset(tracker_name)
        if per_value is not _ALL:
            return self._rewrite([prefix + records.label(per_value)], lambda record: None)
        # Delete the signature first, so that a key created concurrently writes a new signature.
        self._rewrite([records.SIGNATURES + tracker_name], lambda record: None)
        return self._rewrite(list(self.store.scan(prefix)), lambda record: None)

    def questions(self) -> list[Question]:
        """The open questions, oldest first."""
        now = self.clock()
        found = (open_question(record, now) for record in self.store.scan(records.QUESTIONS).values())
        return sorted(filter(None, found), key=lambda question: (question.asked, question.id))

    def _note_reset(self, tracker_name: str) -> None:
        """Stop calls in progress from giving back what the reset deletes, at the cost of those that come after it."""
        key, now = records.RESETS + tracker_name, self.clock()
        record = records.header(now + RESET_NOTE_SECONDS) + str(round(now * records.MICROSECONDS))
        self.store.commit(self.store.read([key]), {key: record}, now)  # a conflict is another reset, at the same time

    def _retry(self, work: Callable[[Transaction], T], prefetch: tuple[str, ...], failed: Transaction) -> T:
        def begin(conflict_keys: list[str]) -> Transaction:
            return Transaction(
                self.store, self.clock(), self.idle, tuple({*prefetch, *conflict_keys}), self._backlog_cache
            )

        return contention.retry(self.store, begin, work, failed)

    def _prune(self, now: float) -> None:
        self._prune_at = now + PRUNE_EVERY_SECONDS
        with suppress(StateError):  # the transaction is committed, so its result must reach the caller
            if not self.store.prune(now):
                self._prune_at = now

    def _reconcile(self, tracker: Tracker, key: str, record: str) -> None:
        """Update what is stored for `tracker` to match its definition, if that loses no data."""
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
        """Apply `change` to each record at `keys` and to its backlog. Returns the number of keys changed."""
        count = 0
        for start in range(0, len(keys), REWRITE_BATCH):
            batch = keys[start : start + REWRITE_BATCH]
            with self.store.lock_keys(batch):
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
        except (*PARSE_ERRORS, KeyError):
            raise damaged(f"tracker `{name}`") from None

    def _with_backlog(self, key: str) -> str:
        """All of a key's lines, including its backlog, from one consistent read."""
        found = self.store.read([key, records.BACKLOGS + key])
        body = (found[key] or "").partition("|")[2]
        if (pointer := backlog.pointer_in(body)) is None:
            return body
        _, older = (found[records.BACKLOGS + key] or "").split("|", 1)
        return older + pointer.newer

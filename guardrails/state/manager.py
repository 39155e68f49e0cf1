"""Running transactions on a store, and listing, resetting and pruning its contents."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from guardrails.state import bulk, contention, listing, pruning
from guardrails.state.errors import StateError, UnavailableError, damaged
from guardrails.state.format import records
from guardrails.state.identity import StoreIdentity
from guardrails.state.listing import Entry
from guardrails.state.stores.base import Store
from guardrails.state.trackers import backlog, concealment
from guardrails.state.trackers.tracker import Tracker
from guardrails.state.trackers.usage import Origin
from guardrails.state.transaction import Receipt, Transaction

if TYPE_CHECKING:
    from guardrails.state.definitions import Definitions

T = TypeVar("T")

RESET_NOTE_SECONDS = records.DAY

_ALL: Any = object()


class StateManager:
    """Trackers and questions in one store.

    A value is kept for as long as it counts. If `idle` is given, it expires once unused for both that many seconds and
    its window.
    """

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float] = time.time,
        idle: float | None = None,
        kinds: concealment.OwnKinds = (),
    ) -> None:
        if idle is not None and not idle > 0:
            raise StateError("the idle time after which state expires must be positive")
        self.identity = StoreIdentity(store, clock)
        self.store = self.identity.checked_store
        self.clock = clock
        self.kinds = kinds
        self._expire_after = idle
        self._definitions: Definitions | None = None
        self._unregistered: Definitions | None = None
        self._maintained = -pruning.EVERY_SECONDS
        self._backlog_cache = backlog.BacklogCache()
        # Caching our own last writes saves a read when they are still current. That only pays on a local disk: memory
        # reads are free, and over a network a stale entry costs an extra round trip.
        self._recent: dict[str, str] | None = {} if store.blocks and not store.remote else None

    def transact(self, work: Callable[[Transaction], T], keys: Iterable[str] = ()) -> T:
        """Run `work` atomically. It is run again after a conflict, so it must have no other side effects.

        `keys` are fetched together at the first read.
        """
        failure = self._unregistered and self._register(self._unregistered)
        prefetch, now = tuple(keys), self.clock()
        transaction = Transaction(
            self.store, now, self._expire_after, prefetch, self._backlog_cache, self.identity, self._recent, self.kinds
        )
        if failure:
            transaction.failure = failure
        result = work(transaction)
        if not transaction.commit():
            result = contention.retry(self.store, lambda more: self.begin({*prefetch, *more}), work, transaction)
        if abs(now - self._maintained) >= pruning.EVERY_SECONDS and transaction.seen:
            self._maintain(now)
        return result

    def begin(self, keys: Iterable[str] = ()) -> Transaction:
        """A single attempt at a transaction. It changes nothing unless it is committed."""
        now, cache = self.clock(), self._backlog_cache
        return Transaction(self.store, now, self._expire_after, tuple(keys), cache, self.identity, None, self.kinds)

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

    def verify(self, trackers: Iterable[Tracker], origins: Mapping[str, Origin] | None = None) -> None:
        """Raise `TrackerChangedError` if stored values would be stranded by a new name, `type` or `per`.

        If the store is unavailable this returns, and the check is made before the next transaction.
        """
        if not (trackers := list(trackers)):
            self._definitions = self._unregistered = None
            return
        from guardrails.state.definitions import Definitions

        definitions = Definitions(self.store, trackers, origins or {}, self._expire_after, self.identity.digest)
        self._unregistered = definitions if self._register(definitions) else None
        self._definitions = definitions

    def value(self, tracker: Tracker, per_value: Any) -> Any:
        """The value that a rule would read now. This does not extend the value's lifetime."""
        return self.begin().read(tracker, tracker.key(per_value))

    def entries(self, tracker_name: str | None = None) -> list[Entry]:
        """Every unexpired key of one tracker, or of all trackers, in sorted order."""
        return list(listing.entries(self.store, tracker_name, self.clock(), self._expire_after is not None))

    def reset(self, tracker_name: str, per_value: Any = _ALL) -> int:
        """Delete one key, or the whole tracker with its stored `type` and `per`. Returns the number of keys deleted."""
        prefix, now = records.values_prefix(tracker_name), self.clock()
        self._note_reset(tracker_name)
        if per_value is not _ALL:
            key = prefix + records.label(per_value)
            return bulk.delete(self.store, [key, concealment.digest_key(key, self.identity.digest)], now)
        # Delete the signature first, so that a key created concurrently writes a new signature.
        bulk.delete(self.store, [records.SIGNATURES + tracker_name], now)
        return bulk.delete(self.store, self.store.scan(prefix), now)

    def _note_reset(self, tracker_name: str) -> None:
        """Stop calls in progress from giving back what the reset deletes, at the cost of those that come after it."""
        key, now = records.RESETS + tracker_name, self.clock()
        record = records.header(now + RESET_NOTE_SECONDS) + str(round(now * records.MICROSECONDS))
        self.store.commit(self.store.read([key]), {key: record}, now)  # a conflict is another reset, at the same time

    def _register(self, definitions: "Definitions") -> UnavailableError | None:
        try:
            definitions.register(self.clock())
        except UnavailableError as error:
            return error
        if self._unregistered is definitions:
            self._unregistered = None
        return None

    def _maintain(self, now: float) -> None:
        before, self._maintained = self._maintained, now
        with suppress(StateError):  # the transaction is committed, so its result must reach the caller
            if self._definitions:
                self._definitions.renew(now)
            if not pruning.prune(self.store, now):
                self._maintained = before

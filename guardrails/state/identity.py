"""A store's identity, by which a guard notices that its state is gone, and the keyed digests that derive from it."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from guardrails.state import bulk, pruning
from guardrails.state.checked_store import CheckedStore
from guardrails.state.encryption import KEY_VARIABLE, outside_key
from guardrails.state.errors import StateError, StoreReplacedError, damaged
from guardrails.state.format import records
from guardrails.state.format.records import IDENTITY
from guardrails.state.stores.base import Store


class _Stored(NamedTuple):
    salt: str
    accepted: float
    """When `accept` was last run, by the system clock; 0 for never."""
    key_check: str
    """A digest that tells whether a process has the same `GUARDRAILS_STATE_KEY` as the one that made the store."""

    def to_record(self) -> str:
        return f"{records.header(records.FOREVER)}{self.salt} {self.accepted} {self.key_check}"


class StoreIdentity:
    """The store that this process has been using."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self.record = ""
        """The identity record that was last seen; empty before the first read."""
        self.on_created: Callable[[], object] = lambda: None
        """Called when this process finds the store new and empty."""
        self.checked_store = CheckedStore(store, self) if store.blocks else store
        """The store, with its identity checked at each read. One in memory cannot be replaced."""
        self._store = store
        self._clock = clock
        self._key = blake2b(os.fsencode(os.environ.get(KEY_VARIABLE, ""))).digest()
        self._since = 0.0
        self._hasher = None if store.blocks else self._salted(os.urandom(16).hex())

    @cached_property
    def outside_key(self) -> bytes:
        """A key for encryption that is not in the store. Raises `StateError`."""
        return outside_key(self._store)

    def digest(self, text: str) -> str:
        """A digest that is the same for every user of this store, and differs between stores."""
        while self._hasher is None:
            self.checked_store.read(())
        hasher = self._hasher.copy()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        return hasher.hexdigest()

    def review(self, record: str | None) -> None:
        """Take on a record that differs from `self.record`, or raise. The caller must then read again."""
        if record is None:
            if self.record and self._store.read([IDENTITY])[IDENTITY] is None:
                raise StoreReplacedError(self._store.place)
            if not self.record:
                self._create()
            return
        found = _parse(record)
        if self.record and found.salt != _parse(self.record).salt and found.accepted < self._since:
            raise StoreReplacedError(self._store.place)
        hasher = self._salted(found.salt)
        if found.key_check != hasher.hexdigest():
            raise StateError(
                f"the state store was made with another `{KEY_VARIABLE}`; give every process the same one, or run "
                "`guardrails state accept` with the new one, which forgets the values that are stored as digests"
            )
        self._hasher, self._since, self.record = hasher, time.time(), record

    def accept(self) -> None:
        """Tell running guards to use the store as it is now."""
        bulk.upgrade(self._store, self._clock())
        while True:
            stored = self._store.read([IDENTITY])
            salt = _parse(record).salt if (record := stored[IDENTITY]) else os.urandom(16).hex()
            if self._store.commit(stored, {IDENTITY: self._new_record(salt, time.time())}, self._clock()):
                return

    def _create(self) -> None:
        had_state = bulk.upgrade(self._store, self._clock())
        writes = {IDENTITY: self._new_record(os.urandom(16).hex(), 0)}
        if not had_state:  # there is nothing that a wrong clock could prune
            writes[records.CLOCK] = pruning.clock_record(self._clock())
        if self._store.commit(dict.fromkeys(writes), writes, self._clock()) and not had_state:
            self.on_created()

    def _new_record(self, salt: str, accepted: float) -> str:
        return _Stored(salt, accepted, self._salted(salt).hexdigest()).to_record()

    def _salted(self, salt: str) -> blake2b:
        return blake2b(salt.encode(), key=self._key, digest_size=12)


def _parse(record: str) -> _Stored:
    records.kept_until(record)
    try:
        salt, accepted, key_check = record[records.HEADER_SIZE :].split(" ")
        return _Stored(salt, float(accepted), key_check)
    except ValueError:
        raise damaged("its identity") from None

"""The checks around every use of a store outside the process: that it is the same store, and not known to be down."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import Protocol

from guardrails.state.errors import UnavailableError
from guardrails.state.format.records import IDENTITY
from guardrails.state.stores.base import Records, Store
from guardrails.state.stores.breaker import CircuitBreaker


class _Identity(Protocol):
    record: str

    def review(self, record: str | None) -> None: ...


class CheckedStore(Store):
    def __init__(self, store: Store, identity: _Identity) -> None:
        self.remote, self.place = store.remote, store.place
        self._store = store
        self._identity = identity
        self._reads = CircuitBreaker(partial(store.read, [IDENTITY]))
        # A file whose write lock is held can still be read.
        self._writes = self._reads if store.remote else CircuitBreaker(partial(_take_lock, store))

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        if self._reads.prober:
            self._reads.check()
        started = monotonic()
        try:
            found = self._store.read((IDENTITY, *keys))
        except UnavailableError as error:
            self._reads.failed(error, started)
            raise
        if (record := found.pop(IDENTITY)) == self._identity.record:
            return found
        self._identity.review(record)
        return self.read(keys)

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        if self._writes.prober and writes:
            self._writes.check()
        started = monotonic()
        try:
            return self._store.commit(expected, writes, now)
        except UnavailableError as error:
            self._writes.failed(error, started)
            raise

    @contextmanager
    def lock_keys(self, keys: Collection[str]) -> Iterator[None]:
        with self._watched(self._writes), self._store.lock_keys(keys):
            yield

    def scan(self, prefix: str) -> dict[str, str]:
        with self._watched(self._reads):
            return self._store.scan(prefix)

    def prune(self, now: float) -> bool:
        with self._watched(self._writes):
            return self._store.prune(now)

    def close(self) -> None:
        self._reads.close()
        self._writes.close()
        self._store.close()

    @contextmanager
    def _watched(self, breaker: CircuitBreaker) -> Iterator[None]:
        breaker.check()
        started = monotonic()
        try:
            yield
        except UnavailableError as error:
            breaker.failed(error, started)
            raise


def _take_lock(store: Store) -> None:
    with store.lock_keys([IDENTITY]):
        pass

"""The store interface: reads and an atomic commit, over text keys and text records."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias
from weakref import WeakSet

Records: TypeAlias = Mapping[str, str | None]
"""Records by key; `None` stands for no record."""

WAIT_SECONDS = 5.0
"""How long a call waits for a store that is locked by others."""


class Store(ABC):
    """Thread-safe and fork-safe. Any method may raise `StateError`; the next call tries again."""

    blocks = True
    """Whether a call may wait for a disk or a network."""
    remote = False
    """Whether each call is a network round trip, which makes prefetching worthwhile."""
    place = "(the application's own)"
    """Where the store is, for messages and the log. It must hold no password."""

    @abstractmethod
    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        """The records at `keys`, from one consistent snapshot."""

    @abstractmethod
    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        """Apply all `writes` if the store still matches `expected`, otherwise none.

        Every written key must be in `expected`.
        """

    @abstractmethod
    def lock_keys(self, keys: Collection[str]) -> AbstractContextManager[object]:
        """Briefly block other commits to `keys`, so that a slow transaction is not starved by faster ones.

        The lock is only for fairness: commits are still checked against `expected`.
        """

    @abstractmethod
    def scan(self, prefix: str) -> dict[str, str]:
        """Every record whose key starts with `prefix`."""

    @abstractmethod
    def prune(self, now: float) -> bool:
        """Delete the records that expired by `now`, which never go by themselves. False if some are left to delete."""

    @abstractmethod
    def close(self) -> None:
        """Close files and sockets. A later call opens them again."""


class LocalStore(Store):
    """A store protected by a lock.

    Before a fork, the lock is taken and the store closed, so the child inherits neither a held lock nor an open
    connection.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _forking:
            _local_stores.add(self)


def without_credentials(url: str) -> str:
    """The URL less its user, password and options."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}" if "@" not in rest.partition("?")[2] else scheme


def sleep_with_jitter() -> None:
    """Sleep a random 0-4 ms before retrying. There is no backoff, which would penalise those who waited longest."""
    time.sleep(os.urandom(1)[0] / 64_000)


_forking = threading.Lock()
_local_stores: WeakSet[LocalStore] = WeakSet()
_held: list[LocalStore] = []


def _before_fork() -> None:
    _forking.acquire()
    for store in list(_local_stores):
        store.lock.acquire()
        _held.append(store)
        store.close()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

"""What every store offers: reads and an atomic commit, over text keys and text records."""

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
"""How long a call waits for a store that others hold."""


class Store(ABC):
    """Safe under threads and after a fork. Any method may raise `StateError`; the next call tries afresh."""

    blocks = True
    """Whether a call may wait for a disk or a network."""
    remote = False
    """Whether each call is a round trip, so that it pays to read ahead."""

    @abstractmethod
    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        """The records at `keys`, all as of one moment."""

    @abstractmethod
    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        """Make all of `writes` if all of `expected` still holds, or else nothing. Each written key is in `expected`."""

    @abstractmethod
    def turn(self, keys: Collection[str]) -> AbstractContextManager[object]:
        """Hold others' commits to `keys` back for a moment, so that slow work is not overtaken for ever.

        This is for fairness only: a commit is checked all the same.
        """

    @abstractmethod
    def scan(self, prefix: str) -> dict[str, str]:
        """Every record whose key starts with `prefix`."""

    @abstractmethod
    def prune(self, now: float) -> bool:
        """Delete records that have lapsed. False if some are left for another call."""

    @abstractmethod
    def close(self) -> None:
        """Let go of files and sockets. A later call opens them again."""


class LocalStore(Store):
    """A store behind a lock. A fork waits for the lock and closes the store, so that a child inherits neither."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _forking:
            _local_stores.add(self)


def pause() -> None:
    """Sleep for up to 4 ms, by chance, so that rivals fall out of step. Those who have waited long wait no longer."""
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

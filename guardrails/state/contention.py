"""Getting a transaction through after it has lost a race."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from guardrails.state.errors import UnavailableError
from guardrails.state.format import records
from guardrails.state.stores.base import Store
from guardrails.state.transaction import Transaction

T = TypeVar("T")

HOPEFUL_RETRIES = 2
"""After losing this many more races, a transaction waits for a turn of its own in the store."""
CONTENTION_SECONDS = 10.0
QUEUES = 64

_queues = [threading.RLock() for _ in range(QUEUES)]


def retry(
    store: Store, begin: Callable[[list[str]], Transaction], work: Callable[[Transaction], T], lost: Transaction
) -> T:
    """Run `work` until it commits. A process's threads queue by key, so that only one of them races at a time."""
    deadline = time.monotonic() + CONTENTION_SECONDS
    queue = _queues[hash(min(_contested(lost), default="")) % QUEUES]
    if queue.acquire(timeout=CONTENTION_SECONDS):
        try:
            retries = 0
            while time.monotonic() < deadline:
                keys = _contested(lost)
                with nullcontext() if retries < HOPEFUL_RETRIES else store.turn(keys):
                    transaction = begin(keys)
                    result = work(transaction)
                    if transaction.commit():
                        return result
                lost = transaction
                retries += 1
        finally:
            queue.release()
    raise UnavailableError(f"the state store stayed busy for {CONTENTION_SECONDS:g} s")


def _contested(transaction: Transaction) -> list[str]:
    return [key for key in transaction.seen if not key.startswith(records.SIGNATURES)]


def _empty_queues() -> None:
    _queues[:] = [threading.RLock() for _ in _queues]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_empty_queues)

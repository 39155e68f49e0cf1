"""Retrying a transaction whose commit conflicted with another."""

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

OPTIMISTIC_RETRIES = 2
"""After this many retries without a lock, a transaction locks its keys in the store before retrying."""
CONTENTION_SECONDS = 10.0
QUEUES = 64

_queues = [threading.RLock() for _ in range(QUEUES)]


def retry(
    store: Store, begin: Callable[[list[str]], Transaction], work: Callable[[Transaction], T], failed: Transaction
) -> T:
    """Run `work` until it commits. Threads of one process queue by key, so only one of them retries at a time."""
    deadline = time.monotonic() + CONTENTION_SECONDS
    queue = _queues[hash(min(_conflict_keys(failed), default="")) % QUEUES]
    if queue.acquire(timeout=CONTENTION_SECONDS):
        try:
            retries = 0
            while time.monotonic() < deadline:
                keys = _conflict_keys(failed)
                with nullcontext() if retries < OPTIMISTIC_RETRIES else store.lock_keys(keys):
                    transaction = begin(keys)
                    result = work(transaction)
                    if transaction.commit():
                        return result
                failed = transaction
                retries += 1
        finally:
            queue.release()
    raise UnavailableError(f"the state store stayed busy for {CONTENTION_SECONDS:g} s")


def _conflict_keys(transaction: Transaction) -> list[str]:
    return [key for key in transaction.seen if not key.startswith((records.SIGNATURES, records.RESETS))]


def _empty_queues() -> None:
    _queues[:] = [threading.RLock() for _ in _queues]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_empty_queues)

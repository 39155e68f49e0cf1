"""The limit on pending questions. Listing them reads them all into memory, so their total must be bounded."""

import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from guardrails.engine.approvals import notes
from guardrails.state import StateError, Store, Transaction
from guardrails.state.format import records
from guardrails.state.question import question_key

MAX_PENDING = 20_000
MAX_PENDING_CHARACTERS = 128_000_000
RECOUNT_SECONDS = 1.0
_RECOUNT_SHARE = 0.05


@dataclass
class _Usage:
    uncounted: float = 0
    """The share of a limit that this process has added since it last counted."""
    is_full: bool = False
    counted_at: float = 0


_USAGE: WeakKeyDictionary[Store, _Usage] = WeakKeyDictionary()


def check_room(transaction: Transaction, size: int) -> None:
    """Raises `StateError` if the store takes no further question.

    Counting scans the store, so it is done only after each twentieth of a limit, or once a second while it is full.
    """
    store = transaction.store
    usage, now = _USAGE.setdefault(store, _Usage()), time.monotonic()
    usage.uncounted += max(1 / MAX_PENDING, size / MAX_PENDING_CHARACTERS)
    if (now - usage.counted_at >= RECOUNT_SECONDS) if usage.is_full else (usage.uncounted >= _RECOUNT_SHARE):
        usage.uncounted, usage.counted_at, note = 0, now, question_key(notes.PREFIX)
        sizes = [
            len(record)
            for key, record in store.scan(records.QUESTIONS).items()
            if not key.startswith(note) and records.kept_until(record) > transaction.now
        ]
        usage.is_full = len(sizes) >= MAX_PENDING or sum(sizes) >= MAX_PENDING_CHARACTERS
    if usage.is_full:
        limits = f"{MAX_PENDING:,}, or {MAX_PENDING_CHARACTERS:,} characters in all"
        raise StateError(f"too many questions are waiting for an answer; the limit is {limits}")

"""State in memory, lost when the process exits."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager

from guardrails.state.format import records
from guardrails.state.stores.base import LocalStore, Records


class MemoryStore(LocalStore):
    blocks = False
    place = "memory"

    def __init__(self) -> None:
        super().__init__()
        self._records: dict[str, str] = {}

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        if len(keys) == 1:
            return {keys[0]: self._records.get(keys[0])}
        with self.lock:
            return {key: self._records.get(key) for key in keys}

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        stored = self._records
        with self.lock:
            for key in expected:
                if stored.get(key) != expected[key]:
                    return False
            for key in writes:
                if (record := writes[key]) is None:
                    stored.pop(key, None)
                else:
                    stored[key] = record
        return True

    def lock_keys(self, keys: Collection[str]) -> AbstractContextManager[object]:
        return self.lock

    def scan(self, prefix: str) -> dict[str, str]:
        with self.lock:
            return {key: record for key, record in self._records.items() if key.startswith(prefix)}

    def prune(self, now: float) -> bool:
        low, high = records.expired_range(now)
        with self.lock:
            for key in [key for key, record in self._records.items() if low <= record < high]:
                del self._records[key]
        return True

    def close(self) -> None:
        """There is nothing to close."""

"""Changes to many records, made in batches while guards go on."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress

from guardrails.state.errors import StateError, UnavailableError
from guardrails.state.format import records
from guardrails.state.format.records import BACKLOGS, HEADER_SIZE
from guardrails.state.stores.base import Store
from guardrails.state.trackers import signatures, timed_lines
from guardrails.state.trackers.concealment import Digest
from guardrails.state.trackers.tracker import Tracker

BATCH = 200
ATTEMPTS = 5

Change = Callable[[str, str], Mapping[str, str | None]]
"""From a key and its record, the records to write."""


def rewrite(store: Store, keys: Iterable[str], change: Change, now: float) -> int:
    """Apply `change` to each record at `keys` and to its backlog. Returns the number of keys that had a record."""
    pending = list(keys)
    return sum(_rewrite(store, pending[start : start + BATCH], change, now) for start in range(0, len(pending), BATCH))


def delete(store: Store, keys: Iterable[str], now: float) -> int:
    return rewrite(store, keys, lambda key, record: {key: None}, now)


def delete_unchanged(store: Store, stored: Mapping[str, str], now: float) -> None:
    rewrite(store, stored, lambda key, record: {key: None} if stored.get(key) == record else {}, now)


def move(store: Store, old: str, tracker: Tracker, now: float) -> None:
    """Give every value of the tracker `old` to `tracker`, whose `per` may be spelt differently."""
    prefix = records.values_prefix(old)

    def change(key: str, record: str) -> dict[str, str | None]:
        if key.startswith(prefix):
            record = record[:HEADER_SIZE] + tracker.identity + record[HEADER_SIZE + len(tracker.identity) :]
        return {key: None, key.replace(prefix, tracker.prefix, 1): record}

    rewrite(store, store.scan(prefix), change, now)


def conceal(store: Store, tracker: Tracker, digest: Digest, now: float) -> None:
    """Replace every item that a set or text has stored in plain with its digest."""
    if (conceal_item := tracker.kind.conceal_stored) is None:
        return

    def change(key: str, record: str) -> dict[str, str]:
        head, _, body = record.partition("|")
        lines = timed_lines.split(body)
        items = [item if item.startswith("@") else conceal_item(item, digest) for _, item in lines]  # `@`: a pointer
        concealed = "".join([f"{time}\t{item}\n" for (time, _), item in zip(lines, items, strict=True)])
        return {} if concealed == body else {key: f"{head}|{concealed}"}

    rewrite(store, store.scan(tracker.prefix), change, now)


def upgrade(store: Store, now: float) -> bool:
    """Remove the 30-day lifetime that release 0.1.0 gave to values with no window. False if the store is empty.

    Every record is written again, which also removes the time to live that 0.1.0 set in Redis.
    """
    stored = store.scan("")
    unending = {
        key
        for key, record in stored.items()
        if key.startswith(records.VALUES) and record.startswith("1 ") and record.partition("|")[0].endswith(" 0")
    }

    def change(key: str, record: str) -> dict[str, str]:
        if key.removeprefix(BACKLOGS) in unending:
            return {key: records.header(records.FOREVER) + record[HEADER_SIZE:]}
        with suppress(StateError):  # a damaged record is reported when it is used
            records.kept_until(record)
            if key.startswith(records.SIGNATURES):  # so that a guard with `state_idle` sets the lifetimes again
                record = signatures.parse(record, key)._replace(retention=0).to_record()
            return {key: record}
        return {}

    rewrite(store, [key for key in stored if not key.startswith(BACKLOGS) and key != records.IDENTITY], change, now)
    return bool(stored)


def _rewrite(store: Store, batch: list[str], change: Change, now: float) -> int:
    expected: dict[str, str | None] = {}
    for _ in range(ATTEMPTS):
        with store.lock_keys(list(expected)) if expected else nullcontext():
            stored = store.read([*batch, *(BACKLOGS + key for key in batch)])
            writes = {new: value for key, old in stored.items() if old for new, value in change(key, old).items()}
            expected = dict.fromkeys(writes) | stored
            if not writes or store.commit(expected, writes, now):
                return sum(stored[key] is not None for key in batch)
    raise UnavailableError("the state store is too busy; try again")

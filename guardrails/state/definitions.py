"""Matching the trackers of loaded policies with what is stored, so that no edit of a policy loses state unnoticed."""

import os
from collections.abc import Mapping

from guardrails.state import bulk, listing
from guardrails.state.errors import TrackerChangedError, TrackerRenamedError, UnavailableError
from guardrails.state.format import records
from guardrails.state.format.records import HEADER_SIZE, SIGNATURES, USAGE
from guardrails.state.stores.base import Store
from guardrails.state.trackers import signatures, usage
from guardrails.state.trackers.concealment import Digest
from guardrails.state.trackers.tracker import Tracker, fresh_header, retention
from guardrails.state.trackers.usage import Origin


class Definitions:
    """The trackers of one load."""

    def __init__(
        self, store: Store, trackers: list[Tracker], origins: Mapping[str, Origin], idle: float | None, digest: Digest
    ) -> None:
        self._store = store
        self._trackers = {tracker.name: tracker for tracker in trackers}
        self._origins = {name: origins.get(name, usage.UNKNOWN) for name in self._trackers}
        self._idle = idle
        self._digest = digest

    def register(self, now: float) -> None:
        """Bring the store up to date with the trackers. Raises `TrackerChangedError` if that would strand values."""
        for _ in range(bulk.ATTEMPTS):
            stored = self._read(SIGNATURES, USAGE)
            new = [tracker for tracker in self._trackers.values() if self._is_new(tracker, stored, now)]
            self._refuse_renames([tracker for tracker in new if tracker.renamed_from is None], now)
            self._refuse_changed_defs(stored, now)
            writes = self._renewals(stored, now)
            for tracker in self._trackers.values():
                for old in tracker.renamed_from or ():
                    self._carry_over(old, tracker, now)
                writes |= self._update_retention(tracker, stored, tracker in new, now)
                was_secret = (record := stored[USAGE + tracker.name]) and usage.parse(record).is_secret
                if tracker.secret_values and not was_secret and (tracker.renamed_from or tracker not in new):
                    bulk.conceal(self._store, tracker, self._digest, now)
            if not writes or self._store.commit({key: stored[key] for key in writes}, writes, now):
                return
        raise UnavailableError("the state store is too busy; try again")

    def renew(self, now: float) -> None:
        """Tell guards with shorter windows that these trackers are still in use."""
        stored = self._read(USAGE)
        if writes := self._renewals(stored, now):
            self._store.commit(stored, writes, now)

    def _read(self, *prefixes: str) -> dict[str, str | None]:
        keys = [prefix + name for name in self._trackers for prefix in prefixes]
        return self._store.read(keys) if keys else {}

    def _renewals(self, stored: Mapping[str, str | None], now: float) -> dict[str, str]:
        wanted = {
            USAGE + name: usage.renewed(stored[USAGE + name], tracker, self._origins[name], now)
            for name, tracker in self._trackers.items()
        }
        return {key: record for key, record in wanted.items() if record != stored[key]}

    def _is_new(self, tracker: Tracker, stored: Mapping[str, str | None], now: float) -> bool:
        """Whether the tracker has no signature that still applies. Values that no longer count are deleted."""
        if (record := stored[SIGNATURES + tracker.name]) is None:
            return True
        signature = signatures.parse(record, tracker.name)
        present = {} if signature.fits(tracker) else self._store.scan(tracker.prefix)
        try:
            signature.check(tracker)
            return False
        except TrackerChangedError:
            successor = signature.successor
            if successor and tracker.renamed_from is not None:
                return True
            if self._has_values(tracker.name, now) or (successor and self._has_values(successor, now)):
                if self._read(SIGNATURES)[SIGNATURES + tracker.name] != record:
                    return True  # another guard has just replaced it, so this attempt cannot commit
                raise
        bulk.delete_unchanged(self._store, present, now)
        return True

    def _has_values(self, name: str, now: float) -> bool:
        record = self._store.read([USAGE + name])[USAGE + name]
        span = usage.parse(record).span if record else None
        return any(entry.value for entry in listing.entries(self._store, name, now, self._idle is not None, span))

    def _update_retention(
        self, tracker: Tracker, stored: Mapping[str, str | None], is_new: bool, now: float
    ) -> dict[str, str]:
        """Change when the tracker's values expire, if its window or `idle` has changed. Returns its new signature."""
        key = SIGNATURES + tracker.name
        needed = retention(usage.longest_span(stored[USAGE + tracker.name], tracker, now), self._idle)
        before = None if is_new else signatures.parse(stored[key] or "", tracker.name).retention
        if needed == before:
            return {}
        if before is not None or tracker.renamed_from:
            header = fresh_header(now, needed)

            def change(key: str, record: str) -> dict[str, str | None]:
                is_idle = self._idle is not None and records.kept_until(record) <= now
                return {key: None if is_idle else header + record[HEADER_SIZE:]}

            bulk.rewrite(self._store, self._store.scan(tracker.prefix), change, now)
        return {key: signatures.sign(tracker, needed)}

    def _carry_over(self, old: str, tracker: Tracker, now: float) -> None:
        """Move the values of `old`. Its signature is replaced first, so that guards that still use it deny.

        Any number of guards may do this at once, and one that is killed leaves the rest to the next.
        """
        key = SIGNATURES + old
        if old in self._trackers:
            raise TrackerRenamedError(tracker.name, f"cannot be renamed from `{old}`, which is still loaded")
        while (record := self._store.read([key])[key]) is not None:
            signature = signatures.parse(record, old)
            if signature.successor is None:
                if not self._prepare_move(old, record, tracker, now):
                    continue
                step = signatures.MOVING
            elif signature.successor == tracker.name and signature.meaning != signatures.MOVED:
                bulk.move(self._store, old, tracker, now)
                step = signatures.MOVED
            else:
                return
            self._store.commit({key: record}, {key: signatures.renamed(signature, tracker.name, step)}, now)

    def _prepare_move(self, old: str, record: str, tracker: Tracker, now: float) -> bool:
        """Delete what no longer counts and is in the way. False if another guard has begun the move."""
        past, present = self._store.scan(records.values_prefix(old)), self._store.scan(tracker.prefix)
        old_counts, new_counts = self._has_values(old, now), self._has_values(tracker.name, now)
        if self._store.read([SIGNATURES + old])[SIGNATURES + old] != record:
            return False
        if old_counts and not signatures.parse(record, old).fits(tracker):
            raise TrackerRenamedError(tracker.name, f"cannot be renamed from `{old}`: its `type` or `per` differs")
        if old_counts and new_counts:
            advice = "forget those of one with `guardrails state reset POLICY/NAME --all`"
            raise TrackerRenamedError(tracker.name, f"and `{old}` both have stored values; {advice}")
        bulk.delete_unchanged(self._store, present if old_counts else past, now)
        return True

    def _refuse_renames(self, new: list[Tracker], now: float) -> None:
        claimed = {*self._trackers, *(old for each in self._trackers.values() for old in each.renamed_from or ())}
        for key, record in self._store.scan(SIGNATURES).items() if new else ():
            if (old := key.removeprefix(SIGNATURES)) not in claimed:
                for tracker in filter(signatures.parse(record, old).fits, new):
                    if self._looks_renamed(old, tracker) and self._has_values(old, now):
                        raise TrackerRenamedError(
                            tracker.name,
                            f"looks like a new name for `{old}`, whose stored values would no longer count; add "
                            f"`renamed_from: {old}` to keep them, or `start_empty: true` if the two are unrelated",
                        )

    def _refuse_changed_defs(self, stored: Mapping[str, str | None], now: float) -> None:
        for name, origin in self._origins.items():
            was = usage.parse(record).origin if (record := stored[USAGE + name]) else usage.UNKNOWN
            if was.keying and origin.keying and was.keying != origin.keying and self._has_values(name, now):
                raise TrackerChangedError(name, "is stored per a def that has changed")

    def _looks_renamed(self, old: str, tracker: Tracker) -> bool:
        """Other applications share the store, so an equal `type` and `per` is not enough."""
        (old_policy, _, old_name), (policy, _, name) = old.rpartition("/"), tracker.name.rpartition("/")
        record = self._store.read([USAGE + old])[USAGE + old]
        was, origin = usage.parse(record).origin if record else usage.UNKNOWN, self._origins[tracker.name]
        if not origin.files or not was.files:
            return bool(origin.files) and old_policy == policy
        same_files, same_definition = was.files == origin.files, was.definition == origin.definition
        if old_policy == policy:
            return same_files or same_definition
        if same_files and not self._store.remote:  # on another machine, the same path may hold another policy
            return old_name == name or same_definition
        return same_definition and was.rules == origin.rules and (same_files or not all(map(os.path.exists, was.files)))

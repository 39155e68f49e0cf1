"""One attempt at reading and changing state."""

from collections.abc import Sequence
from functools import lru_cache
from math import floor
from typing import Any, TypeAlias

from guardrails.state.errors import StateError, TrackerChangedError, damaged
from guardrails.state.format import records
from guardrails.state.format.records import HEADER_SIZE, MAX_RECORD_CHARACTERS
from guardrails.state.identity import StoreIdentity
from guardrails.state.question import Question, open_question, question_key, to_record
from guardrails.state.stores.base import Store
from guardrails.state.trackers import backlog, concealment, signatures, timed_lines, usage
from guardrails.state.trackers.tracker import PARSE_ERRORS, Tracker, fresh_header, retention

MAX_RECENT_RECORDS = 1024
MAX_RECENT_CHARACTERS = 4096

Add: TypeAlias = tuple[Tracker, str, Any, int, str]
"""The tracker, the key, the accepted value, the time in microseconds, and the body that the value was added to."""
Receipt: TypeAlias = list[Add]
"""What a transaction added. Its only use is to be passed to `StateManager.give_back`."""
Checkpoint: TypeAlias = tuple[dict[str, str | None], Receipt | None]


@lru_cache(maxsize=1024)
def _parse_head(head: str) -> tuple[str, float]:
    return head[HEADER_SIZE:], float(records.kept_until(head))


class Transaction:
    """A consistent view of the state, and changes that are committed together or not at all."""

    def __init__(
        self,
        store: Store,
        now: float,
        idle: float | None,
        keys: Sequence[str],
        backlog_cache: backlog.BacklogCache,
        identity: StoreIdentity,
        recent: dict[str, str] | None,
        kinds: concealment.OwnKinds,
    ) -> None:
        """`recent` caches this process's latest writes. They are used in place of reads, and checked at commit."""
        self.now = now
        self.kinds = kinds
        self.seen: dict[str, str | None] = {}
        """Every record that was read. The commit succeeds only if none has changed."""
        self.receipt: Receipt | None = None
        """What was added, if anything."""
        self.store = store
        self._time = floor(now * 1e6 + 0.5)  # microseconds; `round` is slower
        self._idle = idle
        self._prefetch = keys
        self._backlog_cache = backlog_cache
        self.identity = identity
        self._recent = recent
        self._used_recent = False
        self._fetched: dict[str, str | None] = {}
        self._fetches = 0
        self.failure: StateError | None = None
        """If this is set, any further use of the store raises it."""
        self._opened: dict[str, tuple[str, str, str]] = {}
        self._adds: dict[str, str | None] = {}
        self._writes: dict[str, str | None] = {}

    def read(self, tracker: Tracker, key: str) -> Any:
        """The value at `key` before this transaction's adds: a number, a bool, or a view such as `SetView`."""
        key, _, body = self._opened.get(key) or self._open(tracker, key)
        kind = tracker.kind
        try:
            if kind.conceal is None:
                return kind.read(body, self._time, tracker.span)
            view = kind.read(self._with_backlog(key, body), self._time, tracker.span)
            view.digest = self.identity.digest
            return view
        except PARSE_ERRORS:
            raise damaged(f"tracker `{tracker.name}`") from None

    def add(self, tracker: Tracker, key: str, value: Any = None) -> None:
        """Add one event. Raises `ValueError` if the value does not suit the tracker, or the tracker is full."""
        kind = tracker.kind
        if kind.conceal and type(value) is list and not value:
            return
        key, head, body = self._opened.get(key) or self._open(tracker, key)
        if kind.conceal is None:
            accepted = kind.accept(value)
        else:
            accepted = kind.conceal(value, self.identity.digest, tracker.secret_values, self.kinds)
        is_new = not body
        if key in self._adds:
            body = (self._adds[key] or "").partition("|")[2]
            if type(accepted) is list:  # an item added twice would look like another call's, and not be given back
                ours = {item for add in self.receipt or () if add[1] == key for item in add[2]}
                accepted = [item for item in accepted if item not in ours]
        try:
            changed = kind.add(body, accepted, self._time, tracker.span, None)
            if changed is None:
                changed = kind.add(body, accepted, self._time, tracker.span, self._longest_span(tracker)) or ""
            if changed == body:
                return
            merged = self._merged(tracker, key, changed) if "\t" in changed else None
        except PARSE_ERRORS:
            raise damaged(f"tracker `{tracker.name}`") from None
        if merged:
            if len(merged) > MAX_RECORD_CHARACTERS:
                raise ValueError(f"the tracker is full: one key holds at most {MAX_RECORD_CHARACTERS:,} characters")
            changed = self._write_backlog(key, head, merged)
        self._adds[key] = f"{head}|{changed}" if changed else None
        if is_new and self._fetch(signed := records.SIGNATURES + tracker.name) is None:
            self._adds[signed] = signatures.sign(tracker, retention(tracker.span, self._idle))
        if self.receipt is None:
            self.receipt = [(tracker, key, accepted, self._time, body)]
        else:
            self.receipt.append((tracker, key, accepted, self._time, body))

    def undo(self, add: Add) -> None:
        """Take back one add of a committed transaction."""
        tracker, key, accepted, added, before = add
        _, head, body = self._opened.get(key) or self._open(tracker, key, is_stored_key=True)
        if key in self._adds:
            body = (self._adds[key] or "").partition("|")[2]
        reset = self._fetch(records.RESETS + tracker.name)
        try:
            if reset and int(reset[HEADER_SIZE:]) > added:
                return  # what is stored now may all have been added by others
            whole = self._with_backlog(key, body)
            cutoff = self._time - tracker.span if tracker.span else added - 1
            changed = tracker.kind.undo(whole, before, accepted, added, cutoff)
        except PARSE_ERRORS:
            raise damaged(f"tracker `{tracker.name}`") from None
        if changed != whole:
            if whole != body:
                changed = self._write_backlog(key, head, changed)
            self._adds[key] = f"{head}|{changed}" if changed else None

    def discard_adds(self) -> None:
        """Undo every `add` so far. Changes to questions are kept."""
        self._adds, self.receipt = {}, None

    def checkpoint(self) -> Checkpoint:
        """A mark for `rollback`."""
        return dict(self._adds), self.receipt and list(self.receipt)

    def rollback(self, mark: Checkpoint) -> None:
        """Undo every `add` since `checkpoint` gave `mark`."""
        self._adds, self.receipt = dict(mark[0]), mark[1] and list(mark[1])

    def get(self, key: str) -> str | None:
        """A record that belongs to no tracker. It may have expired."""
        return self._writes[key] if key in self._writes else self._fetch(key)

    def put(self, key: str, record: str | None) -> None:
        self._fetch(key)
        self._writes[key] = record

    def put_question(self, question: Question) -> None:
        """Raises `ValueError` if the question holds anything but plain data."""
        self.put(question_key(question.id), to_record(question))

    def peek_question(self, question_id: str) -> Question | None:
        """The open question with this id; `None` if it is unknown, used or expired."""
        return open_question(self.get(question_key(question_id)), self.now)

    def take_question(self, question_id: str) -> Question | None:
        """Like `peek_question`, but the question is deleted when the transaction commits."""
        question = self.peek_question(question_id)
        if question is not None:
            self._writes[question_key(question_id)] = None
        return question

    def commit(self) -> bool:
        """False if something that was read has changed since; nothing is written then."""
        writes = self._writes | self._adds if self._writes else self._adds
        if not writes and not self._used_recent and (self._fetches < 2 or self.failure):
            return True  # a single fetch is already a consistent snapshot
        if self.failure:
            raise self.failure
        if not self.store.commit(self.seen, writes, self.now):
            return False
        if (recent := self._recent) is not None:
            if len(recent) >= MAX_RECENT_RECORDS:
                recent.clear()
            for key, record in self._adds.items():
                if record and len(record) <= MAX_RECENT_CHARACTERS:
                    recent[key] = record
        return True

    def _open(self, tracker: Tracker, asked: str, is_stored_key: bool = False) -> tuple[str, str, str]:
        """The key that the value is stored at, the head (header and stamp) to write it with, and its current body."""
        key = asked
        record = self._recent.pop(key, None) if self._recent else None
        if record and record.startswith(tracker.stamp, HEADER_SIZE):
            self.seen[key], self._used_recent = record, True  # the commit fails if the cached record is stale
        elif tracker.screen_keys and not is_stored_key:
            key, record = self._fetch_either_form(tracker, key)
        else:
            record = self._fetch(key)
        if record is not None:
            head, _, body = record.partition("|")
            stamp, until = _parse_head(head)
            needed = tracker.retention if self._idle is None else retention(tracker.span, self._idle)
            if stamp == tracker.stamp and until - self.now > needed:
                opened = self._opened[asked] = key, head, body
                return opened
            if until <= self.now and self._idle is not None:
                record = None
        if record is None or not record.startswith(tracker.identity, HEADER_SIZE):
            self._check_signature(tracker)
        header, body = fresh_header(self.now, retention(self._longest_span(tracker), self._idle)), ""
        if record is not None:
            if not record.startswith(tracker.identity, HEADER_SIZE):
                raise TrackerChangedError(tracker.name, "holds values that were stored with another `type` or `per`")
            # Any use extends a record's expiry, even a read.
            header, body = max(header, record[:HEADER_SIZE]), record.partition("|")[2]
            self._writes[key] = f"{header}{tracker.stamp}|{body}"
            if "\t" in body and (older := self._fetch(records.BACKLOGS + key)):
                self._writes[records.BACKLOGS + key] = header + older[HEADER_SIZE:]
        opened = self._opened[asked] = key, header + tracker.stamp, body
        return opened

    def _fetch_either_form(self, tracker: Tracker, key: str) -> tuple[str, str | None]:
        """The key or its digest, whichever has a record, and that record. A new secret gets the digest."""
        if (record := self._fetch(key, concealment.digest_key(key, self.identity.digest))) is not None:
            return key, record
        # The read may have found a new store, with a new salt.
        hidden = concealment.digest_key(key, self.identity.digest)
        if (
            (record := self._fetch(hidden)) is not None
            or tracker.secret_keys
            or concealment.is_sensitive_key(key, self.kinds)
        ):
            return hidden, record
        return key, None

    def _longest_span(self, tracker: Tracker) -> int:
        return tracker.span and usage.longest_span(self._peek(records.USAGE + tracker.name), tracker, self.now)

    def _merged(self, tracker: Tracker, key: str, body: str) -> str | None:
        """All of the key's lines, if it is time to make a new backlog of them."""
        pointer = backlog.pointer_in(body)
        older = pointer.size if pointer else 0
        if older + len(body) <= MAX_RECORD_CHARACTERS and not backlog.should_merge(body, older):
            return None
        lines = self._with_backlog(key, body)
        return timed_lines.without_repeats(timed_lines.live(lines, self._time, self._longest_span(tracker)))

    def _write_backlog(self, key: str, head: str, lines: str) -> str:
        """Make `lines` the key's backlog, and return the body that points to it."""
        self._fetch(records.BACKLOGS + key)
        if not lines:
            self._adds[records.BACKLOGS + key] = None
            return ""
        token, body = backlog.pointing_to(lines)
        self._adds[records.BACKLOGS + key] = f"{head[:HEADER_SIZE]}{token}|{lines}"
        return body

    def _with_backlog(self, key: str, body: str) -> str:
        """`body` with its pointer line replaced by the lines of the backlog."""
        if (pointer := backlog.pointer_in(body)) is None:
            return body
        if (older := self._backlog_cache.get(key, pointer.token)) is not None:
            return older + pointer.newer
        for record in (self._adds.get(records.BACKLOGS + key), self._fetch(records.BACKLOGS + key)):
            if record and record.startswith(pointer.token, HEADER_SIZE):
                older = record.partition("|")[2]
                self._backlog_cache.put(key, pointer.token, older)
                return older + pointer.newer
        if self.store.read([key])[key] == self.seen[key]:
            raise ValueError("the backlog is missing")
        return pointer.newer  # the key has changed since it was read, so this attempt cannot commit

    def _check_signature(self, tracker: Tracker) -> None:
        fetches = self._fetches
        record = self._fetch(records.SIGNATURES + tracker.name, records.USAGE + tracker.name)
        self._fetches = fetches  # a signature need not come from the same snapshot as the values
        if record is not None and not signatures.matches(record, tracker):
            signatures.parse(record, tracker.name).check(tracker)

    def _peek(self, key: str) -> str | None:
        """A record that the commit does not depend on."""
        if key not in self._fetched:
            fetches = self._fetches
            self._fetch(key)
            self._fetches = fetches
            del self.seen[key]
        return self._fetched[key]

    def _fetch(self, key: str, likely_next: str | None = None) -> str | None:
        if key not in self._fetched:
            if self.failure:  # wait for an unavailable store only once per transaction
                raise self.failure
            keys = self._prefetch
            if key not in keys:
                keys = (key, *keys)
            if likely_next:
                keys = (*keys, likely_next)
            if self.store.remote:
                values = [each for each in keys if each.startswith(records.VALUES)]
                keys = list(dict.fromkeys([*keys, *(other for each in values for other in records.tracker_keys(each))]))
            try:
                found = self.store.read(keys)
            except StateError as error:
                self.failure = error
                raise
            self._fetched = found | self._fetched if self._fetched else found
            self._fetches += 1
            self._prefetch = ()
        record = self.seen[key] = self._fetched[key]
        return record

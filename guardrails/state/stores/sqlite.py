"""State in a SQLite file, shared by the processes of one machine."""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from guardrails.home import make_folder
from guardrails.state.errors import StateError, UnavailableError, newer_format
from guardrails.state.format import records
from guardrails.state.stores import base as store
from guardrails.state.stores.base import LocalStore, Records

T = TypeVar("T")

PRUNE_BATCH = 500
RECHECK_FILE_SECONDS = 0.0002
"""A busy process checks that the file is still in its place only this often."""

_APPLICATION_ID = int.from_bytes(b"CELG")
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_READ_FEW = ["SELECT " + ",".join(["(SELECT record FROM state WHERE key = ?)"] * count) for count in range(1, 9)]
# `secure_delete` overwrites what is deleted, such as the arguments of a question that was answered.
_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, keep_until INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS state_by_age ON state (keep_until);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {records.FORMAT};
    COMMIT;
"""


class SqliteStore(LocalStore):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = str(path)
        self._cursor: sqlite3.Cursor | None = None
        self._inode: int | None = None
        self._recheck_at = 0.0
        self._is_locked = False
        super().__init__()

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        return self._run(_read, keys)

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        if len(expected) == len(writes) == 1 and not self._is_locked:  # one statement, so it needs no transaction
            [(key, record)] = writes.items()
            return self._run(_swap, key, expected[key], record)
        return self._run(_commit, expected, writes)

    @contextmanager
    def lock_keys(self, keys: Collection[str]) -> Iterator[None]:
        """Hold the write lock. A commit ends the transaction, so one that is still open on exit has written nothing."""
        cursor = self._run(self._begin_write)
        self._is_locked = True
        try:
            yield
        finally:
            self._is_locked = False
            try:
                if self._cursor is cursor:
                    self._run(lambda cursor: cursor.connection.rollback())
            finally:
                self.lock.release()

    def scan(self, prefix: str) -> dict[str, str]:
        query = "SELECT key, record FROM state WHERE key >= ? AND key < ?"
        return self._run(lambda cursor: dict(cursor.execute(query, (prefix, prefix + "\U0010ffff"))))

    def prune(self, now: float) -> bool:
        return self._run(_prune, now)

    def close(self) -> None:
        with self.lock:
            if self._cursor is not None:
                connection, self._cursor = self._cursor.connection, None
                connection.close()

    def _begin_write(self, cursor: sqlite3.Cursor) -> sqlite3.Cursor:
        cursor.execute("BEGIN IMMEDIATE")
        self.lock.acquire()
        return cursor

    def _run(self, operation: Callable[..., T], *arguments: Any) -> T:
        # Retry here, not with SQLite's busy timeout: that would wait while holding our lock, and its backoff favours
        # new callers over those that have waited longest.
        started = now = time.monotonic()
        while True:
            with self.lock:
                try:
                    cursor = self._cursor
                    if cursor is None or now > self._recheck_at:
                        cursor = self._current_cursor()
                    return operation(cursor, *arguments)
                except (sqlite3.Error, OSError) as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _BUSY:
                        self.close()
                        cause = error.strerror if isinstance(error, OSError) else error
                        raise UnavailableError(f"the state store `{self.path}` cannot be used: {cause}") from error
            store.sleep_with_jitter()
            now = time.monotonic()
            if now - started > store.WAIT_SECONDS:
                raise UnavailableError(f"the state store `{self.path}` stayed locked for {store.WAIT_SECONDS:g} s")

    def _current_cursor(self) -> sqlite3.Cursor:
        """A cursor on the file now at the path. A deleted or replaced file is reopened, to stay shared with others."""
        if self._cursor is not None and _inode(self.place) != self._inode:
            self.close()
        if self._cursor is None:
            self._cursor = _connect(self.path)
            self._inode = _inode(self.place)
        self._recheck_at = time.monotonic() + RECHECK_FILE_SECONDS
        return self._cursor


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None


def _connect(path: Path) -> sqlite3.Cursor:
    make_folder(path.parent)
    # Only open the file if it is new: closing an existing one would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        cursor = connection.cursor()
        [(owner, version, tables)] = cursor.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if tables and owner != _APPLICATION_ID:
            raise StateError(f"`{path}` is another program's database; give the state a file of its own")
        if version > records.FORMAT:
            raise newer_format()
        cursor.executescript(_SETTINGS + ("" if tables else _SCHEMA))
    except BaseException:
        connection.close()
        raise
    return cursor


def _read(cursor: sqlite3.Cursor, keys: Sequence[str]) -> dict[str, str | None]:
    if 0 < len(keys) <= len(_READ_FEW):  # twice as fast as `IN`, which builds a temporary table
        return dict(zip(keys, cursor.execute(_READ_FEW[len(keys) - 1], keys).fetchall()[0], strict=True))
    found: dict[str, str | None] = dict.fromkeys(keys)
    found.update(cursor.execute(f"SELECT key, record FROM state WHERE key IN ({','.join('?' * len(keys))})", keys))
    return found


def _commit(cursor: sqlite3.Cursor, expected: Records, writes: Records) -> bool:
    if not writes:
        return _read(cursor, list(expected)) == expected
    connection = cursor.connection
    if not connection.in_transaction:
        cursor.execute("BEGIN IMMEDIATE")
    with connection:
        # A swap checks its own key.
        only_read = {key: record for key, record in expected.items() if key not in writes}
        if (only_read and _read(cursor, list(only_read)) != only_read) or not all(
            _swap(cursor, key, expected[key], record) for key, record in writes.items()
        ):
            connection.rollback()
            return False
    return True


def _swap(cursor: sqlite3.Cursor, key: str, old: str | None, new: str | None) -> bool:
    """Compare-and-swap: replace `old` with `new` in one statement, if `old` is the stored record."""
    if new is None:
        if old is None:
            return _read(cursor, [key])[key] is None
        cursor.execute("DELETE FROM state WHERE key = ? AND record = ?", (key, old))
    elif old is None:
        cursor.execute("INSERT OR IGNORE INTO state VALUES (?, ?, ?)", (key, records.kept_until(new), new))
    elif new.startswith(old[: records.HEADER_SIZE]):  # the usual case: same expiry, so the index is not updated
        cursor.execute("UPDATE state SET record = ? WHERE key = ? AND record = ?", (new, key, old))
    else:
        cursor.execute(
            "UPDATE state SET keep_until = ?, record = ? WHERE key = ? AND record = ?",
            (records.kept_until(new), new, key, old),
        )
    return cursor.rowcount == 1


def _prune(cursor: sqlite3.Cursor, now: float) -> bool:
    expired = f"SELECT rowid FROM state WHERE keep_until <= ? LIMIT {PRUNE_BATCH}"
    if not cursor.execute(expired, (now,)).fetchall():  # the usual case, which needs no write lock
        return True
    return cursor.execute(f"DELETE FROM state WHERE rowid IN ({expired})", (now,)).rowcount < PRUNE_BATCH

"""State in PostgreSQL, shared by several machines. Keys and records are `bytea`, since `text` cannot hold NUL."""

import math
import os
import struct
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from guardrails.extras import require
from guardrails.state.errors import StateError, damaged, newer_format
from guardrails.state.format import records
from guardrails.state.stores import postgres_connections
from guardrails.state.stores.base import Records, Store, without_credentials
from guardrails.state.stores.postgres_connections import Connection, Pool, QueryError

PRUNE_BATCH = 500
SCAN_BATCH = 5000

_BYTEA = 17
_DEADLOCK = "40P01"
# Advisory locks, unlike row locks, also cover keys that have no record yet. Their number is bounded, because the server
# has room for only a few thousand. They are taken in order, so commits do not deadlock.
_LOCK = """pg_advisory_xact_lock(1128614983, bucket) FROM (
  SELECT DISTINCT hashtext(encode(each, 'hex')) & 1023 AS bucket FROM unnest({keys}) AS each ORDER BY 1
) AS buckets"""
_SCHEMA = f"""
BEGIN;
SELECT pg_advisory_xact_lock(1128614983, -1);
CREATE TABLE IF NOT EXISTS guardrails_state (key bytea PRIMARY KEY, keep_until bigint NOT NULL, record bytea NOT NULL)
  WITH (fillfactor = 70);
CREATE INDEX IF NOT EXISTS guardrails_state_by_age ON guardrails_state (keep_until);
CREATE OR REPLACE FUNCTION guardrails_commit(keys bytea[], expected bytea[], written bytea[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'default_transaction_isolation must be read committed';
  END IF;
  PERFORM {_LOCK.format(keys="keys")};
  FOR i IN 1..cardinality(keys) LOOP
    IF (SELECT record FROM guardrails_state WHERE key = keys[i]) IS DISTINCT FROM expected[i] THEN RETURN false; END IF;
  END LOOP;
  FOR i IN 1..cardinality(keys) LOOP
    IF written[i] = '' THEN
      DELETE FROM guardrails_state WHERE key = keys[i];
    ELSIF written[i] IS NOT NULL THEN
      INSERT INTO guardrails_state VALUES (keys[i], encode(substr(written[i], 3, 12), 'escape')::bigint, written[i])
        ON CONFLICT (key) DO UPDATE SET keep_until = excluded.keep_until, record = excluded.record;
    END IF;
  END LOOP;
  RETURN true;
END $$;
CREATE TABLE IF NOT EXISTS guardrails_version AS SELECT {records.FORMAT} AS version;
COMMIT
""".encode()
_EXISTS = b"""SET default_transaction_isolation = 'read committed';
SELECT to_regclass('guardrails_version') IS NOT NULL AND to_regclass('guardrails_state') IS NOT NULL"""
_READ = b"SELECT key, record FROM guardrails_state WHERE key = ANY($1::bytea[])"
_COMMIT = b"SELECT guardrails_commit($1::bytea[], $2::bytea[], $3::bytea[])"
_TAKE_LOCKS = f"SELECT {_LOCK.format(keys='$1::bytea[]')}".encode()
_SCAN = b"SELECT key, record FROM guardrails_state WHERE key >= $1 AND key < $2 ORDER BY key LIMIT %d" % SCAN_BATCH
_PRUNE = f"""DELETE FROM guardrails_state WHERE key IN (
  SELECT key FROM guardrails_state WHERE keep_until <= $1::bigint LIMIT {PRUNE_BATCH} FOR UPDATE SKIP LOCKED
) RETURNING true""".encode()
# A process that stalls while it holds the locks must not block the others for long.
_BEGIN = b"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"


class PostgresStore(Store):
    remote = True

    def __init__(self, url: str) -> None:
        self._psycopg = require("psycopg", extra="postgres")
        try:
            given = self._psycopg.conninfo.conninfo_to_dict(url)
            float(given.get("connect_timeout", 0))
            if not all(port.isdecimal() for port in given.get("port", "").split(",") if port):
                raise ValueError
        except (self._psycopg.Error, ValueError):
            raise StateError(
                "the PostgreSQL URL is not valid: check its port and options, and percent-encode its password"
            ) from None
        self.place = without_credentials(url)
        self._options = {
            "connect_timeout": math.ceil(postgres_connections.TIMEOUT_SECONDS),
            "target_session_attrs": "read-write",  # a standby's records may be out of date
            "fallback_application_name": "guardrails",
        } | given
        self._pool = Pool(self._psycopg, self._options)
        self._thread_local = threading.local()

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        return dict.fromkeys(keys) | _decoded(self._query(_READ, _array(keys)))

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        written = [writes[key] or "" if key in writes else None for key in expected]
        locked: Connection | None = getattr(self._thread_local, "locked", None)
        try:
            [[applied]] = self._query(_COMMIT, _array(expected), _array(expected.values()), _array(written))
        except QueryError as error:
            if error.args[1] != _DEADLOCK:
                raise
            applied = None
        if locked:
            self._thread_local.locked = None
            locked.query(b"COMMIT")  # after a deadlock, this rolls back
        return bool(applied == b"\1")

    @contextmanager
    def lock_keys(self, keys: Collection[str]) -> Iterator[None]:
        """Begin a transaction that holds the keys' locks. A commit ends it."""
        with self._connection() as connection:
            self._thread_local.held = self._thread_local.locked = connection
            try:
                connection.query(_BEGIN)
                connection.query(_TAKE_LOCKS, [_array(keys)])
                yield
                if self._thread_local.locked:
                    connection.query(b"ROLLBACK")
            finally:
                self._thread_local.held = self._thread_local.locked = None

    def scan(self, prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        start = prefix.encode()
        while len(rows := self._query(_SCAN, start, prefix.encode() + b"\xff")) == SCAN_BATCH:
            found |= _decoded(rows)
            start = rows[-1][0] + b"\0"
        return found | _decoded(rows)

    def prune(self, now: float) -> bool:
        return len(self._query(_PRUNE, struct.pack("!q", math.floor(now)))) < PRUNE_BATCH

    def close(self) -> None:
        if self._pool.process == os.getpid():
            self._pool.close()

    def _query(self, sql: bytes, *parameters: bytes) -> list[list[Any]]:
        with self._connection() as connection:
            return connection.query(sql, parameters)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if held := getattr(self._thread_local, "held", None):
            yield held
            return
        if self._pool.process != os.getpid():
            self._pool = Pool(self._psycopg, self._options)
        pool = self._pool
        connection, is_new = pool.take()
        try:
            if is_new:
                _prepare(connection)
            yield connection
        except BaseException as error:
            pool.give_back(connection, error)
            raise
        pool.give_back(connection)


def _prepare(connection: Connection) -> None:
    """Create the tables only if they are missing, so that a role that cannot create any can use existing ones."""
    if connection.query(_EXISTS) != [[b"t"]]:
        connection.query(_SCHEMA)
    if connection.query(b"SELECT 1 FROM guardrails_version WHERE version > %d" % records.FORMAT):
        raise newer_format()


def _array(items: Collection[str | None]) -> bytes:
    """A `bytea[]` in PostgreSQL's binary format."""
    parts = [struct.pack("!5i", 1, 1, _BYTEA, len(items), 1)]
    for item in items:
        parts += (b"\xff\xff\xff\xff",) if item is None else (len(data := item.encode()).to_bytes(4), data)
    return b"".join(parts)


def _decoded(rows: Iterable[list[Any]]) -> dict[str, str]:
    try:
        return {key.decode(): record.decode() for key, record in rows}
    except UnicodeDecodeError:
        raise damaged("unknown form") from None

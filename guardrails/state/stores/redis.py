"""State in Redis, shared by several machines.

Records have no time to live, since the `volatile-*` policies evict such keys. A sorted set lists when each expires.
"""

import os
import re
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from guardrails.extras import require
from guardrails.state.errors import StateError, UnavailableError, damaged
from guardrails.state.format import records
from guardrails.state.stores import base as store
from guardrails.state.stores.base import Records, Store, without_credentials
from guardrails.state.stores.redis_clients import make_client

TIMEOUT_SECONDS = 2.0
LOCK_MILLISECONDS = 2000
"""A lock expires after this long, in case its holder dies."""
RECHECK_SERVER_SECONDS = 5.0
SCAN_BATCH = 1000
PRUNE_BATCH = 500
NAMESPACE = "guardrails:"

_EXPIRY = NAMESPACE + "expiry"

# KEYS: the records' keys, then the sorted set. ARGV: the caller's lock token, then for each record the expected one (""
# for none) and the new one ("" to leave it, "delete" to delete it).
# Deletions come last: a server that is out of memory checks only a script's first write, and allows a deletion.
_COMMIT = f"""
local expiry = table.remove(KEYS)
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[2 * i] then return 0 end
  if ARGV[2 * i + 1] ~= '' and (redis.call('GET', key .. '\\nturn') or ARGV[1]) ~= ARGV[1] then return 0 end
end
for i, key in ipairs(KEYS) do
  local old, new = ARGV[2 * i], ARGV[2 * i + 1]
  if new ~= '' and new ~= 'delete' then
    redis.call('SET', key, new)
    local time = new:sub(3, 14)
    if time == '{records.FOREVER}' then redis.call('ZREM', expiry, key)
    elseif old == new or time ~= old:sub(3, 14) then redis.call('ZADD', expiry, time, key) end
  end
end
for i, key in ipairs(KEYS) do
  if ARGV[2 * i + 1] == 'delete' then redis.call('DEL', key); redis.call('ZREM', expiry, key) end
end
return 1
"""
_ACQUIRE_LOCK = """
if redis.call('EXISTS', unpack(KEYS)) > 0 then return 0 end
for _, key in ipairs(KEYS) do redis.call('SET', key, ARGV[1], 'PX', ARGV[2]) end
return 1
"""
_RELEASE_LOCK = """
for _, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end
end
"""
_LOCK_SUFFIX = "\nturn"


class RedisStore(Store):
    remote = True

    def __init__(self, url: str) -> None:
        self._redis = require("redis", extra="redis")
        self.place = without_credentials(url)
        self._thread_local = threading.local()
        self._client = make_client(self._redis, url, TIMEOUT_SECONDS)
        self._recheck_at = 0.0

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        return dict(zip(keys, self._call("MGET", *[NAMESPACE + key for key in keys]), strict=True))

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        arguments = [getattr(self._thread_local, "lock_token", "")]
        for key, old in expected.items():
            arguments += old or "", writes[key] or "delete" if key in writes else ""
        keys = [NAMESPACE + key for key in expected]
        # EVAL, not EVALSHA, which costs two more round trips whenever the server has forgotten the script.
        return bool(self._call("EVAL", _COMMIT, len(keys) + 1, *keys, _EXPIRY, *arguments))

    @contextmanager
    def lock_keys(self, keys: Collection[str]) -> Iterator[None]:
        claim = (len(keys), *[NAMESPACE + key + _LOCK_SUFFIX for key in keys], os.urandom(8).hex())
        deadline = time.monotonic() + store.WAIT_SECONDS
        while not self._call("EVAL", _ACQUIRE_LOCK, *claim, LOCK_MILLISECONDS):
            if time.monotonic() > deadline:
                raise UnavailableError(f"the Redis state store stayed busy for {store.WAIT_SECONDS:g} s")
            store.sleep_with_jitter()
        self._thread_local.lock_token = claim[-1]
        try:
            yield
        finally:
            self._thread_local.lock_token = ""
            with suppress(StateError):  # the commit has already been applied, and the lock will expire
                self._call("EVAL", _RELEASE_LOCK, *claim)

    def scan(self, prefix: str) -> dict[str, str]:
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", NAMESPACE + prefix) + "*"
        found: dict[str, str] = {}
        cursor = "0"
        while True:
            cursor, names = self._call("SCAN", cursor, "MATCH", pattern, "COUNT", SCAN_BATCH)
            if keys := [name.removeprefix(NAMESPACE) for name in names if _is_record(name)]:
                found.update((key, record) for key, record in self.read(keys).items() if record is not None)
            if cursor == "0":
                return found

    def prune(self, now: float) -> bool:
        names = self._call("ZRANGEBYSCORE", _EXPIRY, "-inf", now, "LIMIT", 0, PRUNE_BATCH)
        if not names:
            return True
        # Release 0.1.0 extends a record without updating the sorted set. Writing it again corrects that.
        low, high = records.expired_range(now)
        stored = self.read([name.removeprefix(NAMESPACE) for name in names])
        writes = {key: None if record and low <= record < high else record for key, record in stored.items()}
        return self.commit(stored, writes, now) and len(names) < PRUNE_BATCH

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    def _call(self, *command: Any) -> Any:
        # The client's messages about connections quote parts of the URL, so they are not passed on.
        try:
            try:
                return self._send(command)
            except _ReplicaError:
                # Nothing was written. After a failover, a new connection reaches the new primary.
                self._client.connection_pool.disconnect(inuse_connections=False)
                return self._send(command)
        except _ReplicaError:
            cause = "is a read-only replica"
        except self._redis.AuthenticationError:
            cause = "did not accept the user name and password"
        except self._redis.BusyLoadingError:
            cause = "is still starting"
        except self._redis.TimeoutError:
            cause = "did not answer in time"
        except self._redis.sentinel.MasterNotFoundError:
            cause = "has no primary that its Sentinels know of"
        except self._redis.ResponseError as error:
            cause = f"refused a command: {str(error).partition(', with args')[0]}"
        except (self._redis.RedisError, OSError) as error:
            detail = getattr(error.__context__, "strerror", None)
            cause = f"cannot be reached: {detail}" if detail else "cannot be reached"
        except UnicodeDecodeError:
            raise damaged("unknown form") from None
        self._recheck_at = 0.0
        raise UnavailableError(f"the Redis state store {cause}")

    def _send(self, command: tuple[Any, ...]) -> Any:
        if time.monotonic() >= self._recheck_at:
            self._check_server()
        pool = self._client.connection_pool
        connection = pool.get_connection()  # the client's `execute_command` would add a third to the time
        try:
            connection.send_packed_command([_packed(command)], check_health=False)
            return connection.read_response()
        except (self._redis.ResponseError, self._redis.ConnectionError) as error:
            # Sentinel's connections turn READONLY into a `ConnectionError`, and Redis 6 wraps it in a script error.
            if self._redis.ReadOnlyError in (type(error), type(error.__context__)) or "READONLY" in str(error):
                self._recheck_at = 0.0
                raise _ReplicaError from None
            raise
        finally:
            pool.release(connection)

    def _check_server(self) -> None:
        """`INFO`, not `CONFIG GET`, which managed services disable."""
        try:
            info = self._client.info()
        except self._redis.ResponseError as error:
            if not isinstance(error, self._redis.exceptions.NoPermissionError) and "unknown command" not in str(error):
                raise
            info = {}
        if info.get("role") == "slave":  # its records may be out of date
            raise _ReplicaError
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StateError(
                f"the Redis state store may evict any key (`maxmemory-policy {policy}`), which would refill budgets; "
                "set `noeviction` or a `volatile-` policy"
            )
        self._recheck_at = time.monotonic() + RECHECK_SERVER_SECONDS


class _ReplicaError(Exception):
    """The server is not, or is no longer, the primary."""


def _packed(command: tuple[Any, ...]) -> bytes:
    parts = [str(part).encode() for part in command]
    return b"*%d\r\n%b" % (len(parts), b"".join([b"$%d\r\n%b\r\n" % (len(part), part) for part in parts]))


def _is_record(name: str) -> bool:
    return name != _EXPIRY and not name.endswith(_LOCK_SUFFIX)

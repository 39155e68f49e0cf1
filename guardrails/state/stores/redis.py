"""State in Redis, shared by several machines."""

import math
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
from guardrails.state.stores.base import Records, Store

TIMEOUT_SECONDS = 2.0
LOCK_MILLISECONDS = 2000
"""A lock expires after this long, in case its holder dies."""
SCAN_BATCH = 1000
NAMESPACE = "guardrails:"

_MAX_CONNECTIONS = 2**31  # one for each calling thread; the client's default would refuse a busy process's calls

# ARGV: the caller's lock token, then for each key the expected record ("" for none), a verb and a record. The verb is
# "" to leave the key, "delete", or the seconds to keep the record for.
_COMMIT = """
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[3 * i - 1] then return 0 end
  if ARGV[3 * i] ~= '' and (redis.call('GET', key .. '\\nturn') or ARGV[1]) ~= ARGV[1] then return 0 end
end
for i, key in ipairs(KEYS) do
  if ARGV[3 * i] ~= '' and ARGV[3 * i] ~= 'delete' then redis.call('SET', key, ARGV[3 * i + 1], 'EX', ARGV[3 * i]) end
end
for i, key in ipairs(KEYS) do
  if ARGV[3 * i] == 'delete' then redis.call('DEL', key) end
end
return 1
"""  # Deletions come last: a server that is out of memory checks only a script's first write, and allows a deletion.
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
        self._thread_local = threading.local()
        try:
            pool = self._redis.ConnectionPool.from_url(
                url,
                decode_responses=True,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                max_connections=_MAX_CONNECTIONS,
                # A commit that timed out may still have been applied, so it must not be sent again.
                retry=self._redis.retry.Retry(self._redis.backoff.NoBackoff(), 0),
            )
            pool.connection_class(**pool.connection_kwargs)  # checks the URL's options, without connecting
        except (ValueError, TypeError, self._redis.RedisError):
            raise StateError(
                "the Redis URL is not valid: check its port and options, and percent-encode its password"
            ) from None
        self._client = self._redis.Redis.from_pool(pool)

    def read(self, keys: Sequence[str]) -> dict[str, str | None]:
        return dict(zip(keys, self._call("MGET", *[NAMESPACE + key for key in keys]), strict=True))

    def commit(self, expected: Records, writes: Records, now: float) -> bool:
        arguments: list[str | int] = [getattr(self._thread_local, "lock_token", "")]
        for key, old in expected.items():
            if (new := writes.get(key)) is not None:
                arguments += old or "", max(1, math.ceil(records.kept_until(new) - now)), new
            else:
                arguments += old or "", "delete" if key in writes else "", ""
        # EVAL, not EVALSHA, which costs two more round trips whenever the server has forgotten the script.
        return bool(self._call("EVAL", _COMMIT, len(expected), *[NAMESPACE + key for key in expected], *arguments))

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
        cursor = 0
        while True:
            cursor, names = self._call("SCAN", cursor, "MATCH", pattern, "COUNT", SCAN_BATCH)
            if keys := [name.removeprefix(NAMESPACE) for name in names if not name.endswith(_LOCK_SUFFIX)]:
                found.update((key, record) for key, record in self.read(keys).items() if record is not None)
            if not cursor:
                return found

    def prune(self, now: float) -> bool:
        """Nothing to do: records have a time to live, so the server deletes them."""
        return True

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    def _call(self, *command: Any) -> Any:
        # The client's messages about connections quote parts of the URL, so they are not passed on.
        try:
            return self._client.execute_command(*command)
        except self._redis.AuthenticationError:
            cause = "did not accept the user name and password"
        except self._redis.BusyLoadingError:
            cause = "is still starting"
        except self._redis.TimeoutError:
            cause = "did not answer in time"
        except self._redis.ResponseError as error:
            cause = f"refused a command: {str(error).partition(', with args')[0]}"
        except (self._redis.RedisError, OSError) as error:
            detail = getattr(error.__context__, "strerror", None)
            cause = f"cannot be reached: {detail}" if detail else "cannot be reached"
        except UnicodeDecodeError:
            raise damaged("unknown form") from None
        raise UnavailableError(f"the Redis state store {cause}")

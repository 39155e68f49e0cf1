"""A Redis client for a URL, which names one server or a group of Sentinels."""

from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from guardrails.state.errors import StateError

SENTINEL_PORT = 26379
_MAX_CONNECTIONS = 2**31  # one for each calling thread; the client's default would refuse a busy process's calls


def make_client(redis: ModuleType, url: str, timeout: float) -> Any:
    """This checks the URL, and does not connect."""
    options = {
        "decode_responses": True,
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "max_connections": _MAX_CONNECTIONS,
        # A commit that timed out may still have been applied, so it must not be sent again.
        "retry": redis.retry.Retry(redis.backoff.NoBackoff(), 0),
    }
    try:
        is_sentinel = url.partition(":")[0].endswith("+sentinel")
        pool = _sentinel_pool(redis, url, options) if is_sentinel else redis.ConnectionPool.from_url(url, **options)
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError):
        raise StateError(
            "the Redis URL is not valid: check its port and options, and percent-encode its password"
        ) from None
    return redis.Redis.from_pool(pool)


def _sentinel_pool(redis: ModuleType, url: str, options: dict[str, Any]) -> Any:
    """`redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/SERVICE/DB?sentinel_password=...`"""
    parts = urlsplit(url)
    credentials, _, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise StateError("a Sentinel URL needs the name of the service, as in `redis+sentinel://HOST:PORT/mymaster`")
    addresses = [
        (each.hostname, each.port or SENTINEL_PORT)
        for each in map(urlsplit, f"//{hosts}".replace(",", ",//").split(","))
    ]
    options |= redis.connection.parse_url(f"redis://{credentials}@/{database}?{parts.query}")
    options["ssl"] = parts.scheme.startswith("rediss")
    shared = {name: value for name, value in options.items() if name.startswith(("socket_", "ssl", "retry"))}
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    sentinels = redis.Sentinel(addresses, sentinel_kwargs=shared | own)
    return redis.SentinelConnectionPool(unquote(service), sentinels, **options)

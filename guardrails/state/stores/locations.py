"""Choosing a store by its location."""

import os
import re

from guardrails.home import user_path
from guardrails.state.errors import StateError
from guardrails.state.stores.base import Store
from guardrails.state.stores.memory import MemoryStore

_REDIS_SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")
_POSTGRES_SCHEMES = ("postgresql", "postgres")
# Match one slash, because `Path` collapses two into one. A single-letter scheme is a Windows drive.
_URL = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/")
_CHOICES = "give a file's path, a `postgresql://`, `redis://` or `redis+sentinel://` URL, or `memory`"


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store at `location`: `"memory"`, a server's URL or the path of a SQLite file. It connects at first use."""
    if location == "memory":
        return MemoryStore()
    text = os.fspath(location)
    if url := _URL.match(text):
        scheme = url[1].lower()
        text = scheme + text[url.end(1) :].rstrip()
        if scheme in _POSTGRES_SCHEMES:
            from guardrails.state.stores.postgres import PostgresStore

            return PostgresStore(text)
        if scheme not in _REDIS_SCHEMES:
            raise StateError(f"`{url[1]}://` is not a kind of state store; {_CHOICES}")
        from guardrails.state.stores.redis import RedisStore

        return RedisStore(text)
    if text.strip() in ("", ":memory:"):
        raise StateError(f"`{text}` names no state store; {_CHOICES}")
    from guardrails.state.stores.sqlite import SqliteStore

    return SqliteStore(user_path(text).absolute())

"""Choosing a store by its location."""

import os
import re
from pathlib import Path

from guardrails.state.errors import StateError
from guardrails.state.stores.base import Store
from guardrails.state.stores.memory import MemoryStore

_REDIS_SCHEMES = ("redis", "rediss", "unix")
# Match one slash, because `Path` collapses two into one. A single-letter scheme is a Windows drive.
_URL = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/")
_CHOICES = "give a file's path, a `redis://`, `rediss://` or `unix://` URL, or `memory`"


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store at `location`: `"memory"`, a Redis URL or the path of a SQLite file. It connects at its first use."""
    if location == "memory":
        return MemoryStore()
    text = os.fspath(location)
    if url := _URL.match(text):
        scheme = url[1].lower()
        if scheme not in _REDIS_SCHEMES:
            raise StateError(f"`{url[1]}://` is not a kind of state store; {_CHOICES}")
        from guardrails.state.stores.redis import RedisStore

        return RedisStore(scheme + text[url.end(1) :].rstrip())
    if text.strip() in ("", ":memory:"):
        raise StateError(f"`{text}` names no state store; {_CHOICES}")
    from guardrails.state.stores.sqlite import SqliteStore

    return SqliteStore(Path(text).expanduser().absolute())

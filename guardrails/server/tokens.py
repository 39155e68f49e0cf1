"""Bearer tokens and browser sign-ins. Only their hashes are stored."""

import json
import secrets
import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from guardrails.errors import GuardrailsError
from guardrails.state import StateError, Store, open_store
from guardrails.state.errors import damaged
from guardrails.state.format import records

PERMISSIONS = ("decide", "approve", "audit")
PREFIX = "gr_"
CACHE_SECONDS = 0.5
"""How long a service believes a token that it has looked up."""
MAX_TOKEN_CHARACTERS = 4_000
_FILE = "tokens.db"


class Identity(NamedTuple):
    """Who sent a request."""

    person: dict[str, Any]
    """What rules read as `approver`. It has an `id`."""
    can: list[str]
    expires: float = records.FOREVER
    created: float = 0
    parent: str | None = None
    """For a sign-in: the key of the token that it ends with, or `""` if it came from a JWT."""
    key: str = ""


class Tokens:
    """Those in the home folder, and those in the store that replicas share, if any. New ones go to the latter."""

    def __init__(self, home: Path, shared: str | None = None) -> None:
        self._file = home / _FILE
        self._local = open_store(self._file)
        self._shared = None if shared is None else open_store(shared)

    def add(self, identity: Identity) -> str:
        if "decide" in identity.can and len(identity.can) > 1:
            raise GuardrailsError("a token that can `decide` is held by an agent, so it cannot also approve or audit")
        token, now = PREFIX + secrets.token_urlsafe(32), time.time()
        fields = {"person": identity.person, "can": identity.can, "created": now, "parent": identity.parent}
        if identity.parent is None and len(json.dumps(identity.person)) > MAX_TOKEN_CHARACTERS:
            raise GuardrailsError(f"a token's name and fields are limited to {MAX_TOKEN_CHARACTERS:,} characters")
        key = _key(token)
        _commit(self._shared or self._local, key, None, records.header(identity.expires) + json.dumps(fields))
        if self._shared is None:  # the guards prune a shared store
            self._local.prune(now)
        return token

    def find(self, token: str) -> Identity | None:
        found = self._read(_key(token))
        return None if found and found.parent and not self._read(found.parent) else found

    def all(self) -> list[Identity]:
        """The tokens, without sign-ins, oldest first."""
        found = (_parse(*item) for store in self._stores() for item in store.scan(records.TOKENS).items())
        return sorted((each for each in found if each and each.parent is None), key=lambda each: each.created)

    def revoke(self, key: str) -> None:
        for store in self._stores():
            if record := store.read([key])[key]:
                _commit(store, key, record, None)

    def close(self) -> None:
        for store in self._stores():
            store.close()

    def _stores(self) -> Iterator[Store]:
        if self._file.exists():
            yield self._local
        if self._shared is not None:
            yield self._shared

    def _read(self, key: str) -> Identity | None:
        return next(filter(None, (_parse(key, store.read([key])[key]) for store in self._stores())), None)


def _key(token: str) -> str:
    return records.TOKENS + sha256(token.encode()).hexdigest()


def _parse(key: str, record: str | None) -> Identity | None:
    if record is None or (expires := records.kept_until(record)) <= time.time():
        return None
    try:
        return Identity(**json.loads(record[records.HEADER_SIZE :]), expires=expires, key=key)
    except (ValueError, TypeError):
        raise damaged("a token") from None


def _commit(store: Store, key: str, old: str | None, new: str | None) -> None:
    if not store.commit({key: old}, {key: new}, time.time()):
        raise StateError("the store of tokens is busy; try again")

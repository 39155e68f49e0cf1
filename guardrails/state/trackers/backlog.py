"""The older lines of a large set or text, kept in a record of their own so that an add need not rewrite them.

The key's own body then starts with a pointer line: `TIME<tab>@TOKEN SIZE`. TIME is that of the newest backlog line, so
the pointer expires when the whole backlog has. Each version of a backlog has a new token, so it can be cached.
"""

import os
from typing import NamedTuple

from guardrails.state.trackers import timed_lines

SHORTEST_MERGED = 4_096
MAX_CACHED_CHARACTERS = 64_000_000
"""The total size of the backlogs that one `StateManager` caches."""

_MARK = "\t@"
_MARK_WITHIN = 24


class Pointer(NamedTuple):
    token: str
    size: int
    newer: str
    """The rest of the body."""


def pointer_in(body: str) -> Pointer | None:
    if _MARK not in body[:_MARK_WITHIN]:
        return None
    line, _, newer = body.partition("\n")
    token, size = line.partition(_MARK)[2].split(" ")
    return Pointer(token, int(size), newer)


def should_merge(body: str, older: int) -> bool:
    """Whether rewriting `body` on every add now costs more than merging it into a backlog of `older` characters."""
    return len(body) > SHORTEST_MERGED and len(body) * body.count("\n") > 4 * older


def pointing_to(merged: str) -> tuple[str, str]:
    """A new token for the backlog `merged`, and the pointer line that refers to it."""
    token = os.urandom(12).hex()
    return token, f"{timed_lines.latest_time(merged)}{_MARK}{token} {len(merged)}\n"


class BacklogCache:
    """The most recently read backlog of each key."""

    def __init__(self) -> None:
        self._by_key: dict[str, tuple[str, str]] = {}

    def get(self, key: str, token: str) -> str | None:
        known, body = self._by_key.get(key, ("", ""))
        return body if known == token else None

    def put(self, key: str, token: str, body: str) -> None:
        if sum(len(each) for _, each in self._by_key.copy().values()) + len(body) > MAX_CACHED_CHARACTERS:
            self._by_key.clear()
        self._by_key[key] = token, body

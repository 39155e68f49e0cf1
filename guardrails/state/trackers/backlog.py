"""The older lines of a large set or text, kept in a record of their own so that an add need not rewrite them.

The key's own body then starts with a line that stands for them: `TIME<tab>@TOKEN SIZE`. It bears the time of the
newest, so it lapses with the last of them. Each version of a backlog has a new token, so a process can keep a copy.
"""

import os
from typing import NamedTuple

from guardrails.state.trackers import timed_lines

SHORTEST_MERGED = 4_096
MAX_COPIED_CHARACTERS = 64_000_000
"""Of all the backlogs that one ledger keeps in memory."""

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


def is_due(body: str, older: int) -> bool:
    """Whether rewriting `body` at each add has come to cost more than merging it into `older` characters."""
    return len(body) > SHORTEST_MERGED and len(body) * body.count("\n") > 4 * older


def pointing_to(merged: str) -> tuple[str, str]:
    """A new token for these lines, and the body that stands for them."""
    token = os.urandom(12).hex()
    return token, f"{timed_lines.latest_time(merged)}{_MARK}{token} {len(merged)}\n"


class Copies:
    """The backlog last seen at each key."""

    def __init__(self) -> None:
        self._by_key: dict[str, tuple[str, str]] = {}

    def get(self, key: str, token: str) -> str | None:
        known, body = self._by_key.get(key, ("", ""))
        return body if known == token else None

    def put(self, key: str, token: str, body: str) -> None:
        if sum(len(each) for _, each in self._by_key.copy().values()) + len(body) > MAX_COPIED_CHARACTERS:
            self._by_key.clear()
        self._by_key[key] = token, body

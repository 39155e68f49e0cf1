"""Conversations, kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from guardrails.cel.interop import plain

from ..translation import session_id
from .models import Message


@dataclass
class Conversation:
    messages: list[Message] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)


class Conversations:
    """Past `limit`, the one that has been idle longest is forgotten. The guard's state for it is not."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: OrderedDict[str, Conversation] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, key: str) -> Conversation:
        with self._lock:
            conversation = self._kept.setdefault(key, Conversation())
            self._kept.move_to_end(key)
            if len(self._kept) > self._limit:
                self._kept.popitem(last=False)
            return conversation

    def messages(self, key: str) -> list[Message]:
        return list(self._kept.get(key, Conversation()).messages)

    def forget(self, key: str) -> None:
        with self._lock:
            self._kept.pop(key, None)


def session_key(session: str, context: Mapping[str, Any]) -> str:
    """What rules read as `session`. It leaves the agent out, so that a sub-agent shares its parent's budgets."""
    user = _user_id(context)
    return session_id(session) if user is None else session_id(user, session)


def history_key(session: str, context: Mapping[str, Any]) -> str:
    """Users with no id share a session's budgets, and its history only if all that is known of them is the same."""
    user = context.get("user")
    is_unnamed = user is not None and _user_id(context) is None
    return session_id("unnamed", repr(user), session) if is_unnamed else session_key(session, context)


def _user_id(context: Mapping[str, Any]) -> Any:
    given = context.get("user")
    user = plain(given)
    if type(user) in (str, int):
        return user
    found = (user.get(key) if type(user) is dict else getattr(given, key, None) for key in ("id", "email"))
    return next((each for each in found if each not in (None, "")), None)

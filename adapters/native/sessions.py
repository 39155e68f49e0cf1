"""Conversations, kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from guardrails.host import session_id, user_id, user_session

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


def history_key(session: str, context: Mapping[str, Any]) -> str:
    """Users with no id share a session's budgets, and its history only if all that is known of them is the same."""
    user = context.get("user")
    is_unnamed = user is not None and user_id(context) is None
    return session_id("unnamed", repr(user), session) if is_unnamed else user_session(session, context)

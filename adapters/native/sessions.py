"""Conversations, kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from guardrails.adapters.native.models import Message
from guardrails.adapters.translation import session_id
from guardrails.cel.interop import plain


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
    user = plain(context.get("user"))
    if type(user) is dict:
        user = next((user[key] for key in ("id", "email") if user.get(key) not in (None, "")), None)
    elif user is not None and type(user) not in (str, int):
        user = getattr(context["user"], "id", context["user"])
    return session_id(session) if user is None else session_id(user, session)

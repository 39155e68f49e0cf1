"""A model that follows a script."""

import asyncio
import re
from collections import deque
from collections.abc import Iterable, Mapping

from .errors import AgentError
from .models import ModelRequest, ModelResponse, OnText, Reply, as_response

_WORD_START = re.compile(r"(?<=\s)(?=\S)")


class PretendModel:
    """Gives `replies` in order. A list is one reply, whose calls run in parallel; an exception is raised.

    When the run is streamed, text comes word by word. `usage` is reported for each reply that has none of its own.
    """

    def __init__(
        self, replies: Iterable[Reply | Exception], *, name: str = "pretend", usage: Mapping[str, int] | None = None
    ) -> None:
        self.name = name
        self.requests: list[ModelRequest] = []
        """What it has been asked."""
        self._replies = deque(reply if isinstance(reply, Exception) else as_response(reply) for reply in replies)
        self._usage = usage

    async def generate(self, request: ModelRequest, on_text: OnText | None = None) -> ModelResponse:
        self.requests.append(request)
        if not self._replies:
            raise AgentError(f"the pretend model has no reply left for request {len(self.requests)}")
        reply = self._replies.popleft()
        if isinstance(reply, Exception):
            raise reply
        if on_text is not None:
            for word in _WORD_START.split(reply.text):
                on_text(word)
                await asyncio.sleep(0)
        reply.usage = reply.usage or self._usage
        return reply

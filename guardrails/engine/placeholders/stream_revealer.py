"""Revealing the placeholders in an answer that arrives in chunks."""

import re

from guardrails.engine.placeholders.table import Table
from guardrails.engine.placeholders.text import reveal_answer

_UNFINISHED = re.compile(r"<[a-z0-9_]{0,50}\Z")
"""What more text could turn into a `PLACEHOLDER`."""


class StreamRevealer:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._held = ""

    def feed(self, chunk: str) -> str:
        text = self._held + chunk
        end = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._held = text[end:]
        return self.whole(text[:end])

    def whole(self, text: str) -> str:
        return reveal_answer(text, self._table)

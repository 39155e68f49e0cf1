"""What one run must not show again: text that a guard stopped, and values that were masked for where they stood.

A run repeats itself. A message or a result comes back in every later prompt and in each node's state.
"""

from typing import Any

from guardrails.audit.masking.known_secrets import HIDDEN, KnownSecrets
from guardrails.audit.masking.masker import Masker
from guardrails.audit.record import Record
from guardrails.sensitive import redact

WITHHELD = "[WITHHELD]"
MAX_CONCEALED = 1_000
"""Texts looked for in one run. Past this, the rest of the run is recorded without content."""

_START = 64
"""Characters by which a stopped text is known, since its copies may have been cut."""
_SHORTEST_QUOTE = 20
"""A shorter text is withheld only where it stands alone."""
_ROLES = {
    "result": ("tool",),
    "system": ("system",),
    "text": ("user", "assistant"),
    "messages": ("user", "assistant", "tool"),
}
"""The messages that repeat each variable, as text into which a mask path cannot reach."""


class Concealment:
    def __init__(self, masker: Masker) -> None:
        self._kinds = masker.kinds
        self._roles = [role for root, *_ in masker.patterns for role in _ROLES.get(root, ())]
        self._echoes = KnownSecrets()
        self._stopped: set[str] = set()
        self._passed: set[str] = set()

    @property
    def is_full(self) -> bool:
        return len(self._echoes) + len(self._stopped) > MAX_CONCEALED

    def add_values(self, removed: KnownSecrets) -> None:
        if not self.is_full:
            self._echoes.absorb(removed, lambda text: redact(text, self._kinds))

    def add_text(self, stopped: str, passed: str) -> None:
        """`passed` went on in place of `stopped`, and may begin as it does. Both are masked."""
        if stopped != passed and stopped.strip() and not self.is_full:
            self._stopped.add(_squeezed(stopped)[:_START])
            self._passed = {*self._passed, passed} - {stopped}

    def apply(self, content: Record) -> Record:
        if self._stopped or self._roles:
            content = self._without_texts(content)
        return self._echoes.scrub(content, "", []) if self._echoes else content

    def _without_texts(self, value: Any) -> Any:
        if isinstance(value, dict):
            hidden = {"text": HIDDEN} if value.get("role") in self._roles and value.get("text") else {}
            return {key: self._without_texts(item) for key, item in value.items()} | hidden
        if isinstance(value, list):
            return list(map(self._without_texts, value))
        return WITHHELD if isinstance(value, str) and self._is_stopped(value) else value

    def _is_stopped(self, text: str) -> bool:
        if not self._stopped or text in self._passed:
            return False
        text = _squeezed(text)
        return text in self._stopped or any(len(start) >= _SHORTEST_QUOTE and start in text for start in self._stopped)


def _squeezed(text: str) -> str:
    """Hosts join the parts of a message in different ways."""
    return "".join(text.split())

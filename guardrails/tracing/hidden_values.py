"""Hiding values throughout a run: text that a guard blocked, and values masked because of their key or path.

This is needed because a message or result is repeated in every later prompt and in each node's state.
"""

from typing import Any

from guardrails.audit.masking.known_secrets import HIDDEN, KnownSecrets
from guardrails.audit.masking.masker import Masker
from guardrails.audit.record import Record
from guardrails.sensitive import redact

WITHHELD = "[WITHHELD]"
MAX_HIDDEN_TEXTS = 1_000
"""The most texts to search for in one run. Past this, the rest of the run is traced without content."""

_PREFIX_LENGTH = 64
"""A blocked text is recognised by this many leading characters, since its copies may be truncated."""
_SHORTEST_QUOTE = 20
"""A shorter text is withheld only where it is the whole string."""
_ROLES = {
    "result": ("tool",),
    "system": ("system",),
    "text": ("user", "assistant"),
    "messages": ("user", "assistant", "tool"),
}
"""For each variable, the roles of the messages that repeat it as plain text, where a mask path cannot match."""


class HiddenValues:
    def __init__(self, masker: Masker) -> None:
        self._kinds = masker.kinds
        self._roles = [role for root, *_ in masker.patterns for role in _ROLES.get(root, ())]
        self._secrets = KnownSecrets()
        self._stopped: set[str] = set()
        self._passed: set[str] = set()

    @property
    def is_full(self) -> bool:
        return len(self._secrets) + len(self._stopped) > MAX_HIDDEN_TEXTS

    def add_values(self, removed: KnownSecrets) -> None:
        if not self.is_full:
            self._secrets.absorb(removed, lambda text: redact(text, self._kinds))

    def add_text(self, stopped: str, passed: str) -> None:
        """Hide `stopped` but not its replacement `passed`, which may start the same way. Both are already masked."""
        if stopped != passed and stopped.strip() and not self.is_full:
            self._stopped.add(_without_whitespace(stopped)[:_PREFIX_LENGTH])
            self._passed = {*self._passed, passed} - {stopped}

    def apply(self, content: Record) -> Record:
        if self._stopped or self._roles:
            content = self._without_texts(content)
        return self._secrets.scrub(content, "", []) if self._secrets else content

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
        text = _without_whitespace(text)
        return text in self._stopped or any(len(start) >= _SHORTEST_QUOTE and start in text for start in self._stopped)


def _without_whitespace(text: str) -> str:
    """Remove whitespace, because hosts join the parts of a message in different ways."""
    return "".join(text.split())

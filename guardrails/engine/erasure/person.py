"""Telling what is one person's: by their id, and by the sessions and questions that were theirs alone."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from guardrails.audit.masking.pseudonyms import tag

_TAG = re.compile(r"#[0-9a-f]{12}\Z")
_MARKER = re.compile(r"\[REDACTED:\w+\]")


class Person:
    """A value may be a real one or a log's pseudonym. `secrets` are those that pseudonyms may have been made with."""

    def __init__(self, ids: Iterable[str], secrets: Iterable[bytes]) -> None:
        self.ids = list(ids)
        self.secrets = [secret for secret in dict.fromkeys(secrets) if secret]
        self._names = {form for each in self.ids for form in self._forms(each)}
        self._own: set[tuple[str, str]] = set()
        self._others: set[tuple[str, str]] = set()
        self._mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, self.ids))})(?!\w)")

    def is_named(self, value: Any) -> bool:
        return type(value) in (str, int) and _form(value) in self._names

    def is_mentioned(self, text: str) -> bool:
        return any(each in text for each in self.ids) and self._mention.search(text) is not None

    def learn(self, context: Any, session: Any, question: Any) -> None:
        """Note whose a session, a question and the user's other name are."""
        if names := names_in(context):
            links = self._own if any(map(self.is_named, names)) else self._others
            links.update(("user", _form(name)) for name in names)
            if session is not None:
                links.add(("session", _form(session)))
            if question is not None and links is self._own:
                links.add(("question", str(question)))
        elif isinstance(session, str):
            # If their id is an address, the log has masked it. The pseudonym shows whether it was theirs.
            guesses = [each.join(_MARKER.split(_TAG.sub("", session))) for each in self.ids]
            for real in guesses if has_pseudonym(session) else [session]:
                if self._is_in_name(real) and _form(session) in self._forms(real):
                    self._own.update({("session", real), ("session", _form(session))})

    def has_event(self, context: Any, session: Any, question: Any) -> bool:
        if names := names_in(context):
            return any(map(self.is_named, names))
        return ("question", str(question)) in self._own or self.has("session", session)

    def has(self, kind: str, value: Any) -> bool:
        """Whether a `user` or `session` is this person's, and nobody else's."""
        if kind == "user" and self.is_named(value):
            return True
        return value is not None and self.has_used(kind, value) and not self._is_among(self._others, kind, value)

    def has_used(self, kind: str, value: Any) -> bool:
        return (kind == "session" and self._is_in_name(value)) or self._is_among(self._own, kind, value)

    def is_known(self, session: Any) -> bool:
        """Whether anything says whose a session is."""
        return self.has_used("session", session) or self._is_among(self._others, "session", session)

    def values(self, kind: str) -> list[str]:
        found = [value for each, value in self._own if each == kind] + self.ids
        return [value for value in found if self.has(kind, value)]

    def _is_in_name(self, session: Any) -> bool:
        """Hosts name a session `USER/CONVERSATION` or `APP/USER/CONVERSATION`."""
        parts = session.split("/") if isinstance(session, str) else []
        return 0 < len(parts) <= 3 and unquote(parts[len(parts) // 3]) in self.ids

    def _is_among(self, links: set[tuple[str, str]], kind: str, value: Any) -> bool:
        return any((kind, form) in links for form in self._forms(value))

    def _forms(self, value: Any) -> list[str]:
        return [_form(value), *(tag(secret, str(value)) for secret in self.secrets)]


def names_in(context: Any) -> list[Any]:
    """The id and the address of an event's user, as far as it has them."""
    user = context.get("user") if isinstance(context, dict) else None
    names = (user.get("id"), user.get("email")) if isinstance(user, dict) else (user,)
    return [name for name in names if name not in (None, "")]


def has_pseudonym(value: Any) -> bool:
    return _form(value) != str(value)


def _form(value: Any) -> str:
    text = str(value)
    return found[0] if "[REDACTED" in text and (found := _TAG.search(text)) else text

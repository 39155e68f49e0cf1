"""One session's placeholders and their values, and how they are stored."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from guardrails.cel.runtime.interop import plain
from guardrails.errors import GuardrailsError
from guardrails.events import DELEGATED, Event
from guardrails.policy.placeholders import Placeholders
from guardrails.state import StateError, StateManager, Transaction, fingerprint
from guardrails.state.encryption import KEY_VARIABLE, cipher
from guardrails.state.format import records

MAX_VALUES = 10_000
MAX_CHARACTERS = 1_000_000
"""Of all the values of one session."""
MAX_MESSAGES = 1_000
"""The most messages with a typed placeholder that are remembered."""
NUMBERS_SECONDS = 400 * records.DAY
"""How long the last numbers outlive the values, so that an old placeholder is not given to a new value."""


class NoSessionError(GuardrailsError):
    def __init__(self) -> None:
        super().__init__("placeholders are kept per session, and no `session` was given")


class Table:
    """It is read when it is made, and `save` writes what has changed. Raises `StateError`."""

    def __init__(self, settings: Placeholders, transaction: Transaction, event: Event) -> None:
        self.settings = settings
        self.values: dict[str, str] = {}
        """By placeholder."""
        self.labelled: list[str] = []
        """The values that a detector may miss elsewhere, since it found them by a label or by their surroundings."""
        self.typed_by: dict[str, list[str]] = {}
        """For a placeholder: the users who typed its value. An unknown user is an empty text."""
        self.messages: list[str] = []
        """Digests of the user's messages in which a placeholder was typed."""
        self.is_changed = self.is_full = False
        self.user = _user_id(event["context"])
        self._transaction, self._owners, self._expires = transaction, set[str](), 0
        self._placeholders: dict[str, str] | None = None
        self._numbers: dict[str, int] | None = None
        self._size, session = 0, plain(event["session"])
        # A subagent's messages are judged in a session of their own, and its calls in its parent's.
        self.is_delegated = type(session) is str and session.endswith(DELEGATED)
        session = session.removesuffix(DELEGATED) if self.is_delegated else session
        self._id = None if session is None else transaction.identity.digest(records.label(session))
        if self._id and (record := transaction.get(records.PLACEHOLDERS + self._id)):
            self._read(record)

    def _read(self, record: str) -> None:
        from cryptography.fernet import InvalidToken

        if (expires := records.kept_until(record)) <= self._transaction.now:
            return
        owners, _, token = record[records.HEADER_SIZE :].partition("|")
        try:
            self.values, self.labelled, self.typed_by, self.messages = json.loads(self._cipher().decrypt(token))
        except InvalidToken:
            raise StateError(
                f"the session's placeholders cannot be decrypted: the key file or `{KEY_VARIABLE}` has changed"
            ) from None
        self._owners, self._expires = set(owners.split()), expires

    def _cipher(self) -> Any:
        """Each session has its own key, so that a record copied to another session cannot be read there."""
        return cipher(f"placeholders {self._id} ".encode() + self._transaction.identity.outside_key)

    def placeholder(self, kind: str, value: str, is_found_alone: Callable[[str, str], bool]) -> str | None:
        """The placeholder of a value, which is added if it is new. `None` if there is no room for it."""
        if self._placeholders is None:
            self._placeholders = {value: name for name, value in self.values.items()}
            self._size = sum(map(len, self._placeholders))
        if name := self._placeholders.get(value):
            return name
        if self._id is None:
            raise NoSessionError
        if len(self.values) >= MAX_VALUES or self._size + len(value) > MAX_CHARACTERS:
            self.is_full = True
            return None
        if self._numbers is None:
            stored = self._transaction.get(records.PLACEHOLDER_NUMBERS + self._id)
            self._numbers = json.loads(stored[records.HEADER_SIZE :]) if stored else {}
        self._numbers[kind] = self._numbers.get(kind, 0) + 1
        name = self._placeholders[value] = f"<{kind}_{self._numbers[kind]}>"
        self.values[name], self._size, self.is_changed = value, self._size + len(value), True
        if not is_found_alone(kind, value):
            self.labelled.append(value)
        return name

    def note_typed(self, placeholder: str) -> None:
        if self.user not in (users := self.typed_by.setdefault(placeholder, [])):
            users.append(self.user)
            self.is_changed = True

    def is_own(self, placeholder: str) -> bool:
        users = self.typed_by.get(placeholder, ())
        return self.user in users or "" in users or (bool(users) and not self.user)

    def note_message(self, text: str) -> None:
        if not self.has_message(text):
            self.messages, self.is_changed = [*self.messages[1 - MAX_MESSAGES :], fingerprint(text)], True

    def has_message(self, text: str) -> bool:
        return bool(self.messages) and fingerprint(text) in self.messages

    def save(self) -> None:
        """Use renews the table, though not so often that every decision is a write."""
        transaction, ttl = self._transaction, self.settings.ttl
        if self._id is None or not (self.values or self.messages):
            return
        owners = self._owners | ({_owner(transaction.identity.digest, self.user)} if self.user else set())
        if (
            not self.is_changed
            and owners == self._owners
            and abs(transaction.now + ttl - self._expires) < ttl / 100 + 1
        ):
            return
        data = json.dumps([self.values, self.labelled, self.typed_by, self.messages]).encode()
        body = f"{' '.join(sorted(owners))}|{self._cipher().encrypt(data).decode()}"
        transaction.put(records.PLACEHOLDERS + self._id, records.header(transaction.now + ttl) + body)
        key = records.PLACEHOLDER_NUMBERS + self._id
        numbers = json.dumps(self._numbers) if self._numbers else (transaction.get(key) or "")[records.HEADER_SIZE :]
        transaction.put(key, records.header(transaction.now + ttl + NUMBERS_SECONDS) + (numbers or "{}"))


def table_keys(manager: StateManager, users: Iterable[str], sessions: Iterable[str]) -> tuple[list[str], int]:
    """The store's keys for the tables of `sessions`, and of every session that one of `users` took part in.

    Also gives the number of other tables that name no user. It needs no encryption key.
    """
    digest, stored = manager.identity.digest, manager.store.scan(records.PLACEHOLDERS)
    wanted = {_owner(digest, user) for user in users}
    named = {records.PLACEHOLDERS + digest(records.label(session)) for session in sessions}
    owners = {key: record[records.HEADER_SIZE :].partition("|")[0].split() for key, record in stored.items()}
    found = [key for key in stored if key in named or not wanted.isdisjoint(owners[key])]
    return found, sum(not owners[key] for key in stored.keys() - named)


def _owner(digest: Callable[[str], str], user: str) -> str:
    return digest(f"owner {user}")


def _user_id(context: Any) -> str:
    user = plain(fields.get("user")) if isinstance(fields := plain(context), Mapping) else None
    user = user.get("id", user.get("email")) if isinstance(user, dict) else user
    return "" if user is None else str(user)

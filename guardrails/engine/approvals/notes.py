"""What a host must remember about a call across a pause, which may end in another process."""

from typing import Any

from guardrails.cel.errors import CelError
from guardrails.engine.approvals.snapshots import digest, storable
from guardrails.state import Question, StateError, Transaction
from guardrails.state.encryption import cipher
from guardrails.state.format.encoding import canonical, decode, encode

NOTE_SECONDS = 30 * 24 * 3600.0
"""Once a note is gone, its call is judged anew: it may be asked about or counted again, and is never let through."""
PREFIX = "note:"
"""Notes are stored as questions that nobody is asked, since both are written once, expire and are consumed once."""


def put_note(transaction: Transaction, key: Any, value: Any, lifetime: float = 0, seal: bool = False) -> None:
    """With `seal`, the value is encrypted under `key`, of which the store has only a digest. Raises `StateError`."""
    blank: dict[str, Any] = dict.fromkeys(("tool", "session", "context", "call_id", "rules", "reason"))
    now = transaction.now
    try:
        value = _cipher(key).encrypt(encode(storable(value)).encode()) if seal else storable(value)
        expires = now + max(lifetime, NOTE_SECONDS)
        transaction.put_question(Question(id=PREFIX + digest(key), args=value, asked=now, expires=expires, **blank))
    except (CelError, ValueError) as error:
        raise StateError(f"the call cannot be remembered: {error}") from None


def get_note(transaction: Transaction, key: Any, take: bool = False) -> Any:
    """Of all who `take` a note at once, only one gets its value."""
    note = (transaction.take_question if take else transaction.peek_question)(PREFIX + digest(key))
    value = note.args if note else None
    return decode(_cipher(key).decrypt(value).decode()) if isinstance(value, bytes) else value


def _cipher(key: Any) -> Any:
    return cipher(f"note key {canonical(storable(key))}".encode())

"""What a host must remember about a call across a pause, which may end in another process."""

from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals.snapshots import digest, snapshot
from guardrails.state import Question, StateError, StateManager, Transaction

_PREFIX = "note:"


def is_note(question: Question) -> bool:
    """Notes are stored as questions that nobody is asked, since both are written once, expire and are consumed once."""
    return question.id.startswith(_PREFIX)


def put_note(transaction: Transaction, key: Any, value: Any, lifetime: float) -> None:
    blank: dict[str, Any] = dict.fromkeys(("tool", "original_args", "session", "context", "call_id", "rules", "reason"))
    now = transaction.now
    try:
        note = Question(
            id=_PREFIX + digest(key), args=snapshot(value, Frame()), asked=now, expires=now + lifetime, **blank
        )
        transaction.put_question(note)
    except (CelError, ValueError) as error:
        raise StateError(f"the call cannot be remembered: {error}") from None


class Notes:
    """Keys and values are any data. A note lasts as long as idle state. Raises `StateError`."""

    def __init__(self, manager: StateManager) -> None:
        self._manager = manager

    def put(self, key: Any, value: Any) -> None:
        self._manager.transact(lambda transaction: put_note(transaction, key, value, self._manager.idle))

    def get(self, key: Any) -> Any:
        note = self._manager.transact(lambda transaction: transaction.peek_question(_PREFIX + digest(key)))
        return note.args if note else None

    def take(self, key: Any) -> Any:
        """Like `get`, but of all who try at once, only one gets the value."""
        note = self._manager.transact(lambda transaction: transaction.take_question(_PREFIX + digest(key)))
        return note.args if note else None

"""What a guard remembers: trackers and open questions, kept in a store and changed in atomic steps."""

from guardrails.state.encoding import fingerprint
from guardrails.state.errors import StateError, TrackerChangedError
from guardrails.state.ledger import DEFAULT_IDLE, Entry, Ledger
from guardrails.state.locations import open_store
from guardrails.state.question import Question
from guardrails.state.sets import SetView
from guardrails.state.store import Store
from guardrails.state.texts import TextView
from guardrails.state.tracker import Tracker, TrackerType
from guardrails.state.transaction import Transaction

__all__ = [
    "DEFAULT_IDLE",
    "Entry",
    "Ledger",
    "Question",
    "SetView",
    "StateError",
    "Store",
    "TextView",
    "Tracker",
    "TrackerChangedError",
    "TrackerType",
    "Transaction",
    "fingerprint",
    "open_store",
]

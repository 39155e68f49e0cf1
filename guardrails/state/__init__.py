"""A guard's persistent state: trackers and open questions, kept in a store and changed in transactions."""

from guardrails.state.errors import StateError, TrackerChangedError
from guardrails.state.format.encoding import fingerprint
from guardrails.state.listing import Entry
from guardrails.state.manager import StateManager
from guardrails.state.question import Question
from guardrails.state.stores.base import Store
from guardrails.state.stores.locations import open_store
from guardrails.state.trackers.tracker import Tracker, TrackerType
from guardrails.state.trackers.usage import Origin
from guardrails.state.transaction import Receipt, Transaction

__all__ = [
    "Entry",
    "Origin",
    "Question",
    "Receipt",
    "StateError",
    "StateManager",
    "Store",
    "Tracker",
    "TrackerChangedError",
    "TrackerType",
    "Transaction",
    "fingerprint",
    "open_store",
]

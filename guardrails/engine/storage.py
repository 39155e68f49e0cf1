"""Opening the log and the state store that a guard was given."""

import os
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from guardrails.audit import AuditError
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.home import home_folder, home_path
from guardrails.policy.compile.trackers import origin_of
from guardrails.policy.loader import PolicySet
from guardrails.policy.problems import PolicyError
from guardrails.state import Entry, StateError, StateManager, Store, Tracker, TrackerChangedError, open_store

if TYPE_CHECKING:
    from guardrails.audit import AuditLog, Destination

STATE_FILE = "state.db"
_ALL: Any = object()


class Default(Enum):
    IN_HOME = "in the home folder"


AuditOption: TypeAlias = "AuditLog | Destination | Sequence[Destination] | Default | None"
StateOption: TypeAlias = str | os.PathLike[str] | Store | Default


def open_log(audit: AuditOption) -> "AuditLog | None":
    if audit is None:
        return None
    from guardrails.audit import AuditLog  # slow to import

    if isinstance(audit, AuditLog):
        return audit
    if audit is Default.IN_HOME:
        return AuditLog()
    destinations: Any = audit if isinstance(audit, list | tuple) else [audit]
    return AuditLog(*destinations) if destinations else None


def open_state(state: StateOption) -> Store:
    if isinstance(state, Store):
        return state
    if not isinstance(state, str | os.PathLike | Default):
        raise StateError('`state` is a path, a Redis or PostgreSQL URL, "memory" or a `Store`')
    return open_store(home_path() / STATE_FILE if isinstance(state, Default) else state)


def prepare_state(policies: PolicySet, manager: StateManager, home: Path | None, log: "AuditLog | None") -> None:
    """Make `home` if the policies will need the store in it, and refuse trackers that would strand stored values."""
    digest, place, clock = policies.digest, manager.store.place, manager.clock

    def note_new_store() -> None:
        with suppress(AuditError):  # the next decision will say so, by being denied
            if log is not None:
                log.note("state_created", digest, clock(), policies.revision, store=place)

    manager.identity.on_created = note_new_store
    if home is not None and (policies.trackers or policies.asks or policies.placeholders):
        home_folder(home)
    if policies.placeholders:
        _ = manager.identity.outside_key  # a missing key is an error now, and not a denial later
    try:
        origins = {
            tracker.stored.name: origin_of(tracker, policy, policies.policies)
            for policy in policies.policies
            for tracker in policy.trackers.values()
        }
        manager.verify([tracker.stored for tracker in policies.trackers], origins)
    except TrackerChangedError as error:
        tracker = next(tracker for tracker in policies.trackers if tracker.stored.name == error.tracker)
        raise PolicyError([tracker.place.key_problem(str(error))]) from None


class StateView:
    """`guard.state`: what the trackers hold. A tracker is named `policy/tracker`, or `tracker` if that is clear."""

    def __init__(self, manager: StateManager, runner: DecisionRunner) -> None:
        self._manager = manager
        self._runner = runner

    def value(self, tracker: str, key: Any) -> Any:
        """What a rule would read now for this value of `per`."""
        return self._manager.value(self._named(tracker), key)

    def entries(self, tracker: str | None = None) -> list[Entry]:
        """Every key that is kept, with its value."""
        return self._manager.entries(None if tracker is None else self._named(tracker).name)

    def reset(self, tracker: str, key: Any = _ALL) -> int:
        """Forget one key, or all of a tracker's, and log that. Gives the number of keys forgotten."""
        name, keys = self._named(tracker).name, () if key is _ALL else (key,)
        self._runner.note("state_reset", self._manager.clock(), tracker=name, **({"key": key} if keys else {}))
        return self._manager.reset(name, *keys)

    def _named(self, name: str) -> Tracker:
        trackers = [tracker.stored for tracker in self._runner.index.policies.trackers]
        found = [tracker for tracker in trackers if name in (tracker.name, tracker.name.partition("/")[2])]
        if len(found) != 1:
            known = ", ".join(f"`{tracker.name}`" for tracker in found or trackers) or "none"
            raise StateError(f"`{name}` does not name one tracker; the policies have {known}")
        return found[0]

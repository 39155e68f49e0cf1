"""Errors raised by state stores."""

import shlex

from guardrails.errors import GuardrailsError


class StateError(GuardrailsError):
    """The store cannot be read or written. The message is safe to use as the reason for a denial."""


class UnavailableError(StateError):
    """The store is down, locked or unreadable. This may be temporary."""


class StoreReplacedError(UnavailableError):
    """The store is not the one that this guard has been using."""

    def __str__(self) -> str:
        place = self.args[0]
        return (
            f"the state store `{place}` was emptied or replaced while the guard was running; restore it, or accept the "
            f"loss of its budgets and history with `guardrails state accept --state {shlex.quote(place)}`"
        )


class TrackerChangedError(StateError):
    """A tracker's `type` or `per` has changed since its values were stored."""

    def __init__(self, tracker: str, change: str) -> None:
        super().__init__(tracker, change)
        self.tracker = tracker
        self.change = change

    def __str__(self) -> str:
        return (
            f"tracker `{self.tracker}` {self.change}; "
            f"undo the change, or forget its values with `guardrails state reset {shlex.quote(self.tracker)} --all`"
        )


class TrackerRenamedError(TrackerChangedError):
    """A tracker's values are stored under another name."""

    def __str__(self) -> str:
        return f"tracker `{self.tracker}` {self.change}"


def damaged(what: str) -> StateError:
    return StateError(f"the state store holds a damaged record of {what}")


def newer_format() -> StateError:
    return StateError("the state store was written by a newer version of cel-guardrails; upgrade this one")

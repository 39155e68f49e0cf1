"""Errors raised by state stores."""

import shlex

from guardrails.errors import GuardrailsError


class StateError(GuardrailsError):
    """The store cannot be read or written. The message is safe to use as the reason for a denial."""


class UnavailableError(StateError):
    """The store is down, locked or unreadable. This may be temporary."""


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


def damaged(what: str) -> StateError:
    return StateError(f"the state store holds a damaged record of {what}")


def newer_format() -> StateError:
    return StateError("the state store was written by a newer version of cel-guardrails; upgrade this one")

"""Destinations that watch a log without being one."""

from abc import ABC, abstractmethod

from guardrails.audit.masking.masker import Masker
from guardrails.audit.record import Record
from guardrails.events import Decision


class Observer(ABC):
    """It does not take the place of the default log file, and whatever it raises, the decision stands."""

    def join(self, masker: Masker) -> None:  # noqa: B027
        """Called by each log that it is given to."""

    @abstractmethod
    def observe(self, record: Record, decision: Decision) -> None:
        """Take a masked record, which must not be changed or kept. `decision` is not masked, and is not for output."""

"""The base class for destinations that receive decisions in addition to the log, such as tracing."""

from abc import ABC, abstractmethod

from guardrails.audit.masking.masker import Masker
from guardrails.audit.record import Record
from guardrails.events import Decision


class Observer(ABC):
    """An observer does not replace the default log file, and its exceptions never change a decision."""

    def join(self, masker: Masker) -> None:  # noqa: B027
        """Called with the masker of each log that this observer is added to."""

    @abstractmethod
    def observe(self, record: Record, decision: Decision) -> None:
        """Receive a masked record, which must not be changed or kept. `decision` is unmasked: never output it."""

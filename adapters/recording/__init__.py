"""The flight recorder in each host: `langchain.FlightHandler`, `adk.FlightPlugin` and `native.RecordedAgent`."""

from guardrails.audit.flight import FlightRecorder
from guardrails.errors import GuardrailsError

__all__ = ["FlightRecorder"]


def checked(recorder: object) -> FlightRecorder:
    """A wrong argument would otherwise show only as events that never come."""
    if not isinstance(recorder, FlightRecorder):
        raise GuardrailsError(f"the recorder must be a `FlightRecorder`, not `{type(recorder).__name__}`")
    return recorder

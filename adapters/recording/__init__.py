"""The flight recorder in each host: `langchain.FlightHandler`, `adk.FlightPlugin` and `native.RecordedAgent`."""

from guardrails import GuardrailsError
from guardrails.tracing import FlightRecorder

__all__ = ["FlightRecorder"]


def checked(recorder: object) -> FlightRecorder:
    """A wrong argument would otherwise show only as events that never come."""
    if not isinstance(recorder, FlightRecorder):
        raise GuardrailsError(f"the recorder must be a `FlightRecorder`, not `{type(recorder).__name__}`")
    return recorder

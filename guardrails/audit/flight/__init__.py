"""The flight recorder: whole runs as masked AeroGraph events. `guardrails.adapters.recording` connects it to hosts."""

from guardrails.audit.flight.recorder import FlightRecorder

__all__ = ["FlightRecorder"]

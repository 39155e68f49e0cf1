"""Tracing: whole runs as masked AeroGraph events. `guardrails.adapters.recording` connects it to hosts."""

from guardrails.tracing.recorder import FlightRecorder

__all__ = ["FlightRecorder"]

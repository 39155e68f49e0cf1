"""Tracing: whole runs as masked AeroGraph events. `guardrails.adapters.recording` connects it to hosts."""

from guardrails.audit.masking.plain_data import CUT, MAX_FIELD_VALUES
from guardrails.tracing.recorder import FlightRecorder
from guardrails.tracing.spans import ModelSpan, RetrieverSpan, Span, StepSpan, ToolSpan
from guardrails.tracing.trace import Gate

__all__ = [
    "CUT",
    "MAX_FIELD_VALUES",
    "FlightRecorder",
    "Gate",
    "ModelSpan",
    "RetrieverSpan",
    "Span",
    "StepSpan",
    "ToolSpan",
]

"""The error raised by the decision log."""

from guardrails.errors import GuardrailsError


class LogBusyError(Exception):
    """A write that was told not to wait would have had to. Nothing has been written."""


class AuditError(GuardrailsError):
    """A log cannot be opened, written or read."""

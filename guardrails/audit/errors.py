"""The error raised by the decision log."""

from guardrails.errors import GuardrailsError


class AuditError(GuardrailsError):
    """A log cannot be opened, written or read."""

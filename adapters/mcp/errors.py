"""The proxy's own error."""

from guardrails import GuardrailsError


class ServerError(GuardrailsError):
    """An MCP server cannot be started or reached, or has stopped answering."""

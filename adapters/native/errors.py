"""What can go wrong in the loop itself."""

from guardrails import GuardrailsError


class AgentError(GuardrailsError):
    """An agent is set up wrongly, or its run cannot go on."""


class StepLimitError(AgentError):
    """A run needed more than `max_steps` steps."""

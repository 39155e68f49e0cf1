"""A guard for agents of the OpenAI Agents SDK."""

from guardrails.host import require

require("agents", extra="openai-agents")

from .agent import guard_agent  # noqa: E402

__all__ = ["guard_agent"]

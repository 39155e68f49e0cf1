"""A guard for Pydantic AI agents."""

from guardrails.host import require

require("pydantic_ai", extra="pydantic-ai")

from .capability import GuardCapability  # noqa: E402

__all__ = ["GuardCapability"]

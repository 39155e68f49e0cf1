"""A guard for Google's Agent Development Kit: `GuardPlugin` for a whole app, `callbacks` for one agent."""

from guardrails.host import require

require("google.adk", extra="adk")

from .plugin import GuardPlugin, callbacks  # noqa: E402

__all__ = ["GuardPlugin", "callbacks"]

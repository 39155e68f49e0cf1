"""A guard for Google's Agent Development Kit: `GuardPlugin` for a whole app, `callbacks` for one agent."""

from guardrails.extras import require

require("google.adk", extra="adk")

from .internals import checked_internals  # noqa: E402

with checked_internals():
    from .plugin import GuardPlugin, callbacks

__all__ = ["GuardPlugin", "callbacks"]

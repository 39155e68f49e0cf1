"""A guard for a loop that you write yourself on the OpenAI or Anthropic client. Neither SDK is imported here."""

from .client import AsyncGuardedClient, GuardedClient

__all__ = ["AsyncGuardedClient", "GuardedClient"]

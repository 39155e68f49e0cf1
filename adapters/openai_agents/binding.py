"""What the hooks of one run share, and who is calling."""

import os
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from agents import RunContextWrapper, RunState, ToolApprovalItem

from guardrails.host import AgentRun, Caller, GuardBinding, ToolCall, dependency_context

from ._compat import kept_conversation


class Run:
    """One call of `Runner.run` or `Runner.run_streamed`."""

    context: RunContextWrapper[Any]
    """Set at the start of each turn, like `agent`."""
    agent: str

    def __init__(self, given: Any, options: Mapping[str, Any]) -> None:
        self.is_resumed = isinstance(given, RunState)
        self.pending: list[ToolApprovalItem] = list(given.get_interruptions()) if self.is_resumed else []
        """The calls on which the run was paused, until their answers have been passed to the guard."""
        self.calls: dict[tuple[GuardBinding, str | None], ToolCall] = {}
        """Calls that were judged before the SDK invoked their tools."""
        self._by_guard: dict[object, AgentRun] = {}
        config = options.get("run_config")
        self.conversation: str = (
            (self.is_resumed and kept_conversation(given))
            or getattr(options.get("session"), "session_id", None)
            or options.get("conversation_id")
            or (config.get("group_id") if isinstance(config, Mapping) else getattr(config, "group_id", None))
            or os.urandom(16).hex()
        )

    def under(self, binding: GuardBinding) -> AgentRun:
        """Agents that hand off to each other may have different guards."""
        if binding.guard not in self._by_guard:
            self._by_guard[binding.guard] = AgentRun()
        return self._by_guard[binding.guard]

    async def caller(self, binding: GuardBinding) -> Caller:
        context = dependency_context(binding, self.context.context, agent=self.agent)
        return await binding.caller(context, self.context, conversation=self.conversation)


RUN: ContextVar[Run] = ContextVar("guardrails_openai_agents_run")

"""Subagents inherit callbacks but not middleware, so a callback stops those that were given no guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from guardrails import GuardrailsError
from guardrails.host import TOOL_HOOKS, ToolCall

JUDGED = "guardrails_judged"
"""In the metadata of a tool whose call has been through a guard."""


class UnguardedCallError(GuardrailsError):
    """An agent inside a guarded tool tried to call, with no guard of its own, a tool that has rules."""


class UnguardedSubagentDetector(BaseCallbackHandler):
    raise_error = True
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, outer: ToolCall) -> None:
        self._outer = outer

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        # With no call id it is the tool's own code that uses another tool, and not a model.
        name, call_id, binding = serialized["name"], details.get("tool_call_id"), self._outer.binding
        is_unjudged = call_id is not None and (details.get("metadata") or {}).get(JUDGED) != call_id
        if is_unjudged and any(binding.enforces(hook, name) for hook in TOOL_HOOKS):
            reason = (
                f"a subagent with no guard called `{name}`, which has rules; give that agent a `GuardMiddleware` too"
            )
            binding.refuse("before_tool", reason, self._outer.caller, name, details.get("inputs"), call_id)
            raise UnguardedCallError(reason)


_detector: ContextVar[BaseCallbackHandler | None] = ContextVar("guardrails_langchain_detector", default=None)
register_configure_hook(_detector, inheritable=True)


@contextmanager
def requiring_guards(call: ToolCall) -> Iterator[None]:
    """Agents that start in this block share the call's session, and must have a guard."""
    token = _detector.set(UnguardedSubagentDetector(call))
    try:
        with call.binding.inside_tool(call.caller):
            yield
    finally:
        _detector.reset(token)

"""Subagents inherit callbacks but not middleware, so a callback stops those that were given no guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from guardrails.engine.guard import Guard
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Effect

from ..callers import Parent, inside_tool
from ..translation import enforces
from .callers import Caller

JUDGED = "guardrails_judged"
"""In the metadata of a tool whose call has been through a guard."""
_TOOL_HOOKS = [name for name, hook in HOOKS.items() if hook.has_tool]


class UnguardedCallError(GuardrailsError):
    """An agent inside a guarded tool tried to call, with no guard of its own, a tool that has rules."""


class _Sentry(BaseCallbackHandler):
    raise_error = True
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, guard: Guard, caller: Caller) -> None:
        self._guard = guard
        self._caller = caller

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        # With no call id it is the tool's own code that uses another tool, and not a model.
        name, call_id = serialized["name"], details.get("tool_call_id")
        if call_id is None or (details.get("metadata") or {}).get(JUDGED) == call_id or not self._has_rules(name):
            return
        reason = f"a subagent with no guard called `{name}`, which has rules; give that agent a `GuardMiddleware` too"
        session, context, _ = self._caller
        args = details.get("inputs")
        self._guard.refuse(
            "before_tool", reason, tool=name, args=args, session=session, context=context, call_id=call_id
        )
        raise UnguardedCallError(reason)

    def _has_rules(self, name: str) -> bool:
        gate = self._guard.index.plan("before_tool", name)
        if gate.default is not Effect.ALLOW or gate.refusal:
            return True
        return any(enforces(self._guard, hook, name) for hook in _TOOL_HOOKS)


_sentry: ContextVar[BaseCallbackHandler | None] = ContextVar("guardrails_langchain_sentry", default=None)
register_configure_hook(_sentry, inheritable=True)


@contextmanager
def watching(guard: Guard, caller: Caller) -> Iterator[None]:
    """Agents that start in this block share the caller's session, and must have a guard."""
    token = _sentry.set(_Sentry(guard, caller))
    try:
        with inside_tool(Parent(guard), caller.session, caller.context):
            yield
    finally:
        _sentry.reset(token)

"""Policy-as-code guardrails for LLM agents.

Names are imported when they are first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from guardrails.audit import AuditLog
    from guardrails.engine.approvals.approvers import terminal_approver
    from guardrails.engine.guard import Guard
    from guardrails.engine.tools.schemas import ToolSchema
    from guardrails.errors import GuardrailsError
    from guardrails.events import Cause, Decision, Effect
    from guardrails.policy.problems import PolicyError, PolicyWarning

__all__ = [
    "AuditLog",
    "Cause",
    "Decision",
    "Effect",
    "Guard",
    "GuardrailsError",
    "PolicyError",
    "PolicyWarning",
    "ToolSchema",
    "terminal_approver",
]

_MODULES = {
    "AuditLog": "audit",
    "Cause": "events",
    "Decision": "events",
    "Effect": "events",
    "Guard": "engine.guard",
    "GuardrailsError": "errors",
    "PolicyError": "policy.problems",
    "PolicyWarning": "policy.problems",
    "ToolSchema": "engine.tools.schemas",
    "terminal_approver": "engine.approvals.approvers",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "cel":
            return import_module(f"{__name__}.cel")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

"""Policy-as-code guardrails for LLM agents.

Names are imported when they are first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from guardrails.audit import AuditError, AuditLog
    from guardrails.cel.errors import CelError
    from guardrails.engine.approvals.approvers import terminal_approver
    from guardrails.engine.approvals.webhook import Webhook
    from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema
    from guardrails.errors import AnswerError, GuardrailsError
    from guardrails.events import Cause, Decision, Effect
    from guardrails.extras import MissingExtraError
    from guardrails.functions.lookup import Lookup
    from guardrails.guard import Guard
    from guardrails.host import UnsupportedHostError
    from guardrails.policy.problems import PolicyError, PolicyWarning
    from guardrails.state import Question, StateError

__all__ = [
    "AnswerError",
    "AuditError",
    "AuditLog",
    "Cause",
    "CelError",
    "Decision",
    "Effect",
    "Guard",
    "GuardrailsError",
    "Lookup",
    "MissingExtraError",
    "PolicyError",
    "PolicyWarning",
    "Question",
    "StateError",
    "ToolDefinitionError",
    "ToolSchema",
    "UnsupportedHostError",
    "Webhook",
    "terminal_approver",
]

_MODULES = {
    "AnswerError": "errors",
    "Webhook": "engine.approvals.webhook",
    "AuditError": "audit",
    "AuditLog": "audit",
    "CelError": "cel.errors",
    "Cause": "events",
    "Decision": "events",
    "Effect": "events",
    "Guard": "guard",
    "GuardrailsError": "errors",
    "Lookup": "functions.lookup",
    "MissingExtraError": "extras",
    "PolicyError": "policy.problems",
    "PolicyWarning": "policy.problems",
    "Question": "state",
    "StateError": "state",
    "ToolDefinitionError": "engine.tools.schemas",
    "ToolSchema": "engine.tools.schemas",
    "UnsupportedHostError": "host",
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

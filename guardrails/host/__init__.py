"""The host kit: everything that an adapter needs. `guardrails.host.testing` has the suite that it must pass."""

from guardrails.cel.errors import suggest
from guardrails.cel.runtime.interop import as_json
from guardrails.engine.approvals.snapshots import storable
from guardrails.engine.streaming import AnswerStream
from guardrails.engine.tools.schemas import ArgumentError
from guardrails.events import HOOKS, strongest
from guardrails.extras import require
from guardrails.host.agent_run import AgentRun
from guardrails.host.binding import Approver, ContextOption, GuardBinding
from guardrails.host.caller import (
    Caller,
    ContextError,
    as_context,
    current_scope,
    inherit_context,
    session_for,
    session_id,
    user_id,
    user_session,
)
from guardrails.host.concurrency import call_async, maybe_await, run_sync, start_thread
from guardrails.host.decorator import CallSignature, undecorated
from guardrails.host.dependencies import dependency_context
from guardrails.host.history import (
    REFUSED_MESSAGE,
    REFUSED_RESULT,
    REMOVED_RESULT,
    WITHHELD_ARGUMENT,
    History,
    PastCall,
    PastMessage,
)
from guardrails.host.mcp_results import McpResult, ToolError, substitute_result, text_block
from guardrails.host.messages import Message, as_text, from_text, origins, parse_arguments
from guardrails.host.model_call import NO_USAGE, ModelCall
from guardrails.host.other_content import judge_content
from guardrails.host.pausing import admit_or_pause, reject
from guardrails.host.request_items import Edited, Item
from guardrails.host.rule_queries import MODEL_HOOKS, TOOL_HOOKS
from guardrails.host.schemas import (
    cached_schema,
    declared_types,
    keyword_schema,
    model_converter,
    model_parameters,
    unknown_tool_schema,
)
from guardrails.host.self_test import HostCheck, Trial, UnsupportedHostError
from guardrails.host.tool_call import MAX_QUESTIONS_PER_CALL, NOBODY_TO_ASK, NOTICE_KEY, TOOL_WITHDRAWN, ToolCall
from guardrails.terminal import printable

__all__ = [
    "HOOKS",
    "MAX_QUESTIONS_PER_CALL",
    "MODEL_HOOKS",
    "NOBODY_TO_ASK",
    "NOTICE_KEY",
    "NO_USAGE",
    "REFUSED_MESSAGE",
    "REFUSED_RESULT",
    "REMOVED_RESULT",
    "TOOL_HOOKS",
    "TOOL_WITHDRAWN",
    "WITHHELD_ARGUMENT",
    "AgentRun",
    "AnswerStream",
    "Approver",
    "ArgumentError",
    "CallSignature",
    "Caller",
    "ContextError",
    "ContextOption",
    "Edited",
    "GuardBinding",
    "History",
    "HostCheck",
    "Item",
    "McpResult",
    "Message",
    "ModelCall",
    "PastCall",
    "PastMessage",
    "ToolCall",
    "ToolError",
    "Trial",
    "UnsupportedHostError",
    "admit_or_pause",
    "as_context",
    "as_json",
    "as_text",
    "cached_schema",
    "call_async",
    "current_scope",
    "declared_types",
    "dependency_context",
    "from_text",
    "inherit_context",
    "judge_content",
    "keyword_schema",
    "maybe_await",
    "model_converter",
    "model_parameters",
    "origins",
    "parse_arguments",
    "printable",
    "reject",
    "require",
    "run_sync",
    "session_for",
    "session_id",
    "start_thread",
    "storable",
    "strongest",
    "substitute_result",
    "suggest",
    "text_block",
    "undecorated",
    "unknown_tool_schema",
    "user_id",
    "user_session",
]

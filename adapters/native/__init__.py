"""A small agent loop that needs no framework, with a guard at all eight hooks."""

from guardrails.adapters.native.agent import Agent
from guardrails.adapters.native.callbacks import CallbackContext, ToolContext
from guardrails.adapters.native.errors import AgentError, StepLimitError
from guardrails.adapters.native.events import Answer, Event, RunResult, Text, ToolCalled, ToolReturned
from guardrails.adapters.native.models import FunctionCall, Message, Model, ModelRequest, ModelResponse, call, say
from guardrails.adapters.native.openai_model import OpenAIModel
from guardrails.adapters.native.pretend import PretendModel
from guardrails.adapters.native.steps import CallStep, ModelStep, ToolStep
from guardrails.adapters.native.stored_callbacks import StoredCallback, register_callback, stored_callbacks
from guardrails.adapters.native.tools import Tool

__all__ = [
    "Agent",
    "AgentError",
    "Answer",
    "CallStep",
    "CallbackContext",
    "Event",
    "FunctionCall",
    "Message",
    "Model",
    "ModelRequest",
    "ModelResponse",
    "ModelStep",
    "OpenAIModel",
    "PretendModel",
    "RunResult",
    "StepLimitError",
    "StoredCallback",
    "Text",
    "Tool",
    "ToolCalled",
    "ToolContext",
    "ToolReturned",
    "ToolStep",
    "call",
    "register_callback",
    "say",
    "stored_callbacks",
]

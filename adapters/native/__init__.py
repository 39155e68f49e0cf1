"""A small agent loop that needs no framework, with a guard at all eight hooks."""

from .agent import Agent
from .callbacks import CallbackContext, ToolContext
from .errors import AgentError, StepLimitError
from .events import Answer, Event, RunResult, Text, ToolCalled, ToolReturned
from .models import FunctionCall, Message, Model, ModelRequest, ModelResponse, call, say
from .openai_model import OpenAIModel
from .pretend import PretendModel
from .steps import CallStep, ModelStep, ToolStep
from .stored_callbacks import StoredCallback, register_callback, stored_callbacks
from .tools import Tool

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

"""A guard for LangChain agents, LangGraph tool nodes and plain LangChain tools."""

from guardrails.host import require

require("langchain.agents", extra="langchain")

from .middleware import GuardMiddleware  # noqa: E402
from .plain_tools import guard_tools  # noqa: E402
from .subagents import UnguardedCallError  # noqa: E402
from .tool_node import GuardedToolNode  # noqa: E402

__all__ = ["GuardMiddleware", "GuardedToolNode", "UnguardedCallError", "guard_tools"]

"""ADK's tools as the guard knows them."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.transfer_to_agent_tool import TransferToAgentTool

from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema

from .runs import Post, agent_name

MAX_CACHED_SCHEMAS = 1024
"""ADK makes new tool objects at every step, so schemas are kept by what they are made from."""


def schema_of(tool: BaseTool) -> ToolSchema | None:
    """`None` for a tool that declares nothing, such as the placeholder for a name that the model made up."""
    declares_signature = type(tool)._get_declaration in _SIGNATURE_DECLARATIONS
    if declares_signature and isinstance(tool, FunctionTool) and type(tool.func).__hash__ is not None:
        schema = _of_function(tool.func, tool.name, tuple(tool._ignore_params))
        if schema is not None:
            return schema
    declaration = tool._get_declaration()
    if declaration is None:
        return None
    parameters = declaration.parameters_json_schema
    if parameters is None and declaration.parameters is not None:
        parameters = declaration.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return _of_declaration(tool.name, json.dumps(parameters or {"type": "object"}, default=str))


_SIGNATURE_DECLARATIONS = (FunctionTool._get_declaration, TransferToAgentTool._get_declaration)


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def _of_function(function: Callable[..., Any], name: str, injected: tuple[str, ...]) -> ToolSchema | None:
    with suppress(ToolDefinitionError, ValueError):  # then the declaration has to do
        parameters = inspect.signature(function).parameters.values()
        unfilled = [each.name for each in parameters if each.kind is each.VAR_POSITIONAL]  # ADK passes only keywords
        exact = ToolSchema.of_function(function, name, skip=(*injected, *unfilled))
        names = exact.parameters.get("properties", {})
        # ADK drops what the signature does not name, even where there is `**kwargs`.
        return ToolSchema(
            name,
            {**exact.parameters, "additionalProperties": False},
            lambda args: exact.convert({key: value for key, value in args.items() if key in names}),
        )
    return None


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def _of_declaration(name: str, parameters: str) -> ToolSchema:
    return ToolSchema(name, json.loads(parameters))


def meet(post: Post, invocation: InvocationContext, tools: Iterable[BaseTool]) -> None:
    """Check the rules against tools that are new. All that are in sight are met together, since a rule for one agent's
    `get_user` would otherwise look like a misspelling of another's `get_users`."""
    name = agent_name(invocation)
    new = [tool for tool in tools if (name, tool.name) not in post.met]
    if new:
        root = getattr(invocation.agent, "root_agent", invocation.agent)
        in_sight = [tool for node in nodes_below(root) for tool in _listed_tools(node)]
        post.guard.meet_tools(filter(None, map(schema_of, [*in_sight, *new])))
        post.met.update((name, tool.name) for tool in new)


def nodes_below(root: Any) -> Iterator[Any]:
    """An agent or workflow, and every one that it can reach."""
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            pending += getattr(node, "sub_agents", ())
            pending += getattr(getattr(node, "graph", None), "nodes", ())
            pending += [tool.agent for tool in getattr(node, "tools", ()) if isinstance(tool, AgentTool)]


def _listed_tools(node: Any) -> Iterator[BaseTool]:
    """Toolsets are left out: listing one may mean starting a server."""
    for tool in (*getattr(node, "tools", ()), getattr(node, "tool", None)):
        if isinstance(tool, BaseTool):
            yield tool
        elif callable(tool):
            yield FunctionTool(tool)

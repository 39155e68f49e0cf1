"""What the adapter's entry points share: who is calling, and the schemas of LangChain tools."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, Tool

from guardrails import Guard, ToolSchema
from guardrails.host import (
    ArgumentError,
    Caller,
    ContextOption,
    GuardBinding,
    as_context,
    current_scope,
    model_converter,
    model_parameters,
    undecorated,
)

from ._compat import Task, injected_parameters

MAX_CACHED_TOOLS = 4096
GUARDED = "_guarded_by"
"""On a tool from `guard_tools`: a function that gives its guard and the original tool."""


class KnownTool(NamedTuple):
    schema: ToolSchema
    injected: frozenset[str]
    """The parameters that LangChain fills in. The model's values for them are neither judged nor used."""
    source: object
    """Held so that its `id`, which is the cache's key, is not reused."""


class LangChainBinding(GuardBinding):
    def __init__(self, guard: Guard, context: ContextOption) -> None:
        super().__init__(guard, context)
        self._tools: dict[tuple[str, int], KnownTool] = {}

    async def caller_of(self, task: Task) -> Caller:
        runtime, agent, scope = task.runtime, task.agent, current_scope()
        if agent is not None and scope.binding and (scope.context or {}).get("agent") == agent:
            agent = task.last_speaker  # a subagent that is given its parent's config gets the parent's name with it
        context = dict(as_context(runtime and runtime.context) or {})
        signed_in = runtime and runtime.server_info and runtime.server_info.user
        if (user := signed_in.identity if signed_in else context.get("user_id")) is not None:
            context.setdefault("user", {"id": user})
        if agent is not None:
            context.setdefault("agent", agent)
        return await self.caller(context, runtime, conversation=task.conversation)

    def known(self, tool: BaseTool, others: Iterable[Any] = ()) -> KnownTool:
        """A tool that is new is registered together with `others`."""
        if _key(tool) not in self._tools:
            self.register([*others, tool])
        return self._tools.get(_key(tool)) or _described(tool)

    def register(self, tools: Iterable[Any]) -> None:
        keyed = {_key(tool): tool for tool in tools if isinstance(tool, BaseTool)}
        if new := {key: _described(tool) for key, tool in keyed.items() if key not in self._tools}:
            self.register_tools(each.schema for each in new.values())
            if len(self._tools) >= MAX_CACHED_TOOLS:
                self._tools.clear()
            self._tools.update(new)

    def unguarded(self, tool: Any) -> Any:
        """A tool that already has this guard would otherwise be judged, and counted, twice."""
        fields = getattr(tool, "__dict__", {})
        if GUARDED in fields:
            guard, original = fields[GUARDED]()
            return original if guard is self.guard else tool
        bare = {name: undecorated(fields.get(name), self.guard) for name in ("func", "coroutine")}
        changes = {name: function for name, function in bare.items() if function is not fields.get(name)}
        return tool.model_copy(update=changes) if changes else tool


def _key(tool: BaseTool) -> tuple[str, int]:
    """Not the tool itself, since middleware copies tools on every call."""
    return tool.name, id(type(tool) if tool.args_schema is None else tool.args_schema)


def _described(tool: BaseTool) -> KnownTool:
    injected = injected_parameters(tool)
    converter: Any = None
    if isinstance(tool.args_schema, dict):
        parameters = tool.args_schema
    elif isinstance(tool, Tool) and tool.args_schema is None:
        parameters, converter = {"type": "object", "properties": tool.args}, _single_input
    else:  # converted by the tool's own model, since the schema that the model is shown has lost its validators
        parameters = model_parameters(tool.tool_call_schema)
        converter = model_converter(tool.get_input_schema(), injected, keeps_extras=tool.args_schema is None)
    return KnownTool(
        ToolSchema(tool.name, parameters, converter, tool.description), injected, (tool.args_schema, type(tool))
    )


def _single_input(args: dict[str, Any]) -> dict[str, Any]:
    """Such a tool takes its one value under any name, so rules get it under a fixed one."""
    if len(args) != 1:
        raise ArgumentError("the tool takes exactly one")
    return {"tool_input": next(iter(args.values()))}

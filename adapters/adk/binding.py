"""Who is calling, ADK's tools as the guard knows them, and what is noted during a run."""

import asyncio
from collections.abc import Collection, Hashable, Iterator
from contextvars import ContextVar
from typing import Any

from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.tools import AgentTool, BaseTool, FunctionTool

from guardrails import Guard, ToolSchema
from guardrails.host import (
    AnswerStream,
    Approver,
    Caller,
    ContextOption,
    GuardBinding,
    ModelCall,
    ToolCall,
    cached_schema,
    current_scope,
    keyword_schema,
    session_id,
)

from ._compat import InvocationContext, declaration_of, injected_parameters, parent_invocation_id, private_notes

IN_AGENT_TOOL = ContextVar("guardrails_in_agent_tool", default=False)


class RunNotes:
    """One invocation, as one guard knows it. It is kept on the invocation, and so is freed with it."""

    def __init__(self, invocation: InvocationContext) -> None:
        outer = current_scope().session
        self.nested = IN_AGENT_TOOL.get() or parent_invocation_id(invocation) is not None
        """Inside an `AgentTool`, where the message is a model's and the answer is a tool's result."""
        # An `AgentTool` starts a new ADK session, which would reset every limit, so the outer session is used.
        # If there is none, rules that need per-session state deny.
        is_own = outer is None and not self.nested
        self.session = session_id(invocation.app_name, invocation.user_id, invocation.session.id) if is_own else outer
        self.input_lock = asyncio.Lock()
        self.started = False
        self.resumed: bool | None = None
        self.is_input_judged = False
        self.refusal: str | None = None
        """The answer to a message that was refused."""
        self.cleared: set[str] = set()
        """Answers that need no more judging."""
        self.streams: dict[tuple[str, str | None], AnswerStream] = {}
        """By agent and branch: the reply that is arriving."""
        self.pieces: set[str] = set()
        """Text from those streams, which partial events may show."""
        self.endings: dict[tuple[str, str | None], str] = {}
        """What those streams have yet to show of a judged reply."""
        self.models: dict[str, str | None] = {}
        """By agent."""
        self.code: dict[str, ToolCall] = {}
        """By agent: the code that it is running."""
        self.agents_with_marked_calls: set[str] = set()
        """If the rules for history read only calls, one marked reply stands for all of an agent's turn."""
        self.last_event: object = None
        self.yielding: dict[str | None, ToolCall] = {}
        """By call id: the tools that send events as they run."""


class AdkBinding(GuardBinding):
    """`sees_events` is true for a plugin. An agent's callbacks have no hook for events."""

    def __init__(self, guard: Guard, context: ContextOption, approver: Approver | None, sees_events: bool) -> None:
        super().__init__(guard, context, approver)
        self.sees_events = sees_events
        self.key = f"guardrails-{id(guard)}"
        self.registered: set[tuple[str, str]] = set()

    def run(self, invocation: InvocationContext) -> RunNotes:
        notes = private_notes(invocation)
        run: RunNotes = notes.get(self.key) or notes.setdefault(self.key, RunNotes(invocation))
        return run

    async def caller_of(self, invocation: InvocationContext, source: Any = None, agent: str = "") -> Caller:
        """Session state is left out, since whoever calls the runner can write it. `agent` is an event's author."""
        session, context, _ = self._bare_caller(invocation, agent)
        return await self.caller(context, source or ReadonlyContext(invocation), session=session)

    async def model_call(self, invocation: InvocationContext, source: Any = None, agent: str = "") -> ModelCall:
        model = self.run(invocation).models.get(agent_name(invocation))
        return ModelCall(self, await self.caller_of(invocation, source, agent), model)

    def refusal(self, hook: str, invocation: InvocationContext, reason: str | Exception, *call: Any) -> Any:
        """The substitute for what no rule can judge. `call` is the tool, its arguments and the call id, if any."""
        return self.refuse(hook, reason, self._bare_caller(invocation), *call).response

    def register(self, invocation: InvocationContext, tools: Collection[BaseTool]) -> None:
        """Tools that are new are registered together with those of every other agent of the app."""
        name = agent_name(invocation)
        if new := [tool for tool in tools if (name, tool.name) not in self.registered]:
            # Toolsets are left out: listing one may mean starting a server.
            for node in nodes_below(getattr(invocation.agent, "root_agent", invocation.agent)):
                listed = [*getattr(node, "tools", ()), getattr(node, "tool", None)]
                new[:0] = [
                    each if isinstance(each, BaseTool) else FunctionTool(each)
                    for each in listed
                    if isinstance(each, BaseTool) or callable(each)
                ]
            self.register_tools(filter(None, map(schema_of, new)))
            self.registered.update((name, tool.name) for tool in tools)

    def _bare_caller(self, invocation: InvocationContext, agent: str = "") -> Caller:
        context = {"user": {"id": invocation.user_id}, "agent": agent or agent_name(invocation)}
        return Caller(self.run(invocation).session, context)


def agent_name(invocation: InvocationContext) -> str:
    return invocation.agent.name if invocation.agent else ""


def is_live(invocation: InvocationContext) -> bool:
    config = invocation.run_config
    return invocation.live_request_queue is not None or bool(config and config.support_cfc)


def schema_of(tool: Any) -> ToolSchema | None:
    """`None` for a tool that declares nothing, such as the placeholder for a name that the model made up."""
    injected = injected_parameters(tool)
    if (
        injected is not None
        and isinstance(tool.func, Hashable)
        and (schema := keyword_schema(tool.func, tool.name, injected))
    ):
        return schema
    if (declaration := declaration_of(tool)) is None:
        return None
    parameters = declaration.parameters_json_schema
    if parameters is None and declaration.parameters is not None:
        parameters = declaration.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return cached_schema(tool.name, parameters)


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

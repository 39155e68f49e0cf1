"""`guard_agent`: guarded copies of an agent, and of the agents that it can reach."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from agents import Agent, FunctionTool, Handoff, Model, RunContextWrapper, ToolsToFinalOutputResult, handoff

from guardrails import Guard, GuardrailsError, PolicyWarning, ToolSchema
from guardrails.host import TOOL_HOOKS, Approver, ContextOption, GuardBinding, ModelCall, current_scope

from . import _compat, self_test
from .binding import RUN, Run
from .handoffs import GuardedHandoff
from .model import GuardedModel
from .tools import GuardedTool, pass_on_answers

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Copies = dict[int, tuple[Agent[Any], Agent[Any]]]
"""By the id of an original: the original, so that its id is not reused, and its guarded copy."""
_LOCAL_EXECUTORS = ("executor", "editor", "computer", "on_invoke_tool")


def guard_agent(guard: Guard, agent: _Agent, context: ContextOption = None, approver: Approver | None = None) -> _Agent:
    """A copy of `agent` that is guarded at all eight hooks, as are its handoffs and the agents that its tools run.

    `context` is a map, or a function of the `RunContextWrapper`. With no `approver`, an `ask` pauses the run.
    """
    if not isinstance(agent, Agent):
        raise GuardrailsError(f"`guard_agent` takes an `agents.Agent`, and was given a `{type(agent).__name__}`")
    if isinstance(agent, GuardedAgent):
        raise GuardrailsError(f"the agent `{agent.name}` is already guarded; load all its policies into one guard")
    binding = AgentsBinding(guard, context, approver)
    _compat.install(_start_run, _wrap_model)
    _compat.CHECK.run_once(lambda trial: self_test.run(trial, guard_agent))
    guarded: _Agent = binding.guarded(agent, binding.copies)
    binding.register()
    return guarded


class AgentsBinding(GuardBinding):
    def __init__(self, guard: Guard, context: ContextOption, approver: Approver | None) -> None:
        super().__init__(guard, context, approver)
        self.copies: _Copies = {}
        self._classes: dict[type, type] = {}
        self._schemas: dict[str, ToolSchema] = {}
        self._has_new_schemas = False

    def guarded(self, agent: Any, copies: _Copies | None = None) -> Any:
        """An agent that turns up during a run is not remembered, since it may have been built for that run."""
        if isinstance(agent, GuardedAgent):
            return agent
        copies = dict(self.copies) if copies is None else copies
        if id(agent) not in copies:
            kind = type(agent)
            if kind not in self._classes:  # a subclass, so that a `clone()` is guarded too
                self._classes[kind] = type(kind.__name__, (GuardedAgent, kind), {"guard_binding": self})
            guarded: Any = object.__new__(self._classes[kind])
            vars(guarded).update(vars(agent))
            copies[id(agent)] = agent, guarded
            guarded.tools = [self.guarded_tool(tool, copies) for tool in agent.tools]
            guarded.handoffs = [self.guarded_handoff(each, copies) for each in agent.handoffs]
        return copies[id(agent)][1]

    def guarded_tool(self, tool: Any, copies: _Copies | None = None) -> Any:
        if not isinstance(tool, FunctionTool):
            self._check_unguardable(tool)
            return tool
        if GuardedTool.of(tool, self):
            return tool
        wrapper = GuardedTool(self, tool)
        self._add_schema(wrapper.schema)
        _compat.replace_tool_agent(wrapper.guarded, lambda agent: self.guarded(agent, copies))
        return wrapper.guarded

    def guarded_handoff(self, given: Any, copies: _Copies | None = None) -> Handoff[Any, Any]:
        original = given if isinstance(given, Handoff) else handoff(given)
        if isinstance(original.on_invoke_handoff, GuardedHandoff):
            return original
        known = dict(self.copies) if copies is None else copies
        wrapper = GuardedHandoff(self, original, lambda agent: self.guarded(agent, dict(known)))
        self._add_schema(wrapper.schema)
        _compat.replace_handoff_agent(wrapper.guarded, lambda agent: self.guarded(agent, known))
        return wrapper.guarded

    def _add_schema(self, schema: ToolSchema) -> None:
        known = self._schemas.get(schema.name)
        if known is None or (known is not schema and known.parameters != schema.parameters):
            self._schemas[schema.name], self._has_new_schemas = schema, True

    def register(self) -> None:
        if self._has_new_schemas:
            self._has_new_schemas = False
            self.register_tools(list(self._schemas.values()))

    def _check_unguardable(self, tool: Any) -> None:
        if any(self.enforces(hook, tool.name) for hook in TOOL_HOOKS):
            problem = f"rules apply to `{tool.name}`, but the calls of a `{type(tool).__name__}` cannot be judged"
            if any(getattr(tool, name, None) is not None for name in _LOCAL_EXECUTORS):
                raise GuardrailsError(f"{problem}; make it a function tool")
            warnings.warn(f"{problem}, since the provider runs it", PolicyWarning, stacklevel=1)


class GuardedAgent:
    """Mixed into the class of each guarded copy."""

    guard_binding: ClassVar[AgentsBinding]

    async def get_all_tools(self: Any, run_context: RunContextWrapper[Any]) -> list[Any]:
        """The SDK calls this at the start of every turn, and before it acts on the answers to a paused run."""
        binding = self.guard_binding
        # MCP tools are listed anew for each turn, and a clone may have other tools, handoffs and behaviour.
        tools = [binding.guarded_tool(tool) for tool in await super().get_all_tools(run_context)]  # type: ignore[misc]
        self.handoffs = [binding.guarded_handoff(each) for each in self.handoffs]
        if self.tool_use_behavior != "run_llm_again" and not isinstance(self.tool_use_behavior, _JudgedToolAnswer):
            self.tool_use_behavior = _JudgedToolAnswer(binding, copy.copy(self))
        binding.register()
        if (run := RUN.get(None)) is not None:
            run.context, run.agent = run_context, self.name
            if run.pending:
                await pass_on_answers(binding, run, self, tools)
        return tools


class _JudgedToolAnswer:
    """A `tool_use_behavior` that puts a result which ends the run through the `after_agent` rules."""

    def __init__(self, binding: GuardBinding, agent: Agent[Any]) -> None:
        self._binding, self._agent = binding, agent

    async def __call__(self, context: RunContextWrapper[Any], results: Any) -> ToolsToFinalOutputResult:
        outcome = await _compat.check_for_final_output_from_tools(self._agent, results, context)
        if not outcome.is_final_output:
            return outcome
        call = ModelCall(self._binding, await RUN.get().caller(self._binding))
        return ToolsToFinalOutputResult(True, (await call.after_agent_value(outcome.final_output))[0])


@contextmanager
def _start_run(agent: Any, given: Any, options: Mapping[str, Any]) -> Iterator[Any]:
    """Gives the agent to run: inside a guarded tool, a guarded copy."""
    outer, token = current_scope().binding, RUN.set(Run(given, options))
    try:
        yield outer.guarded(agent) if isinstance(outer, AgentsBinding) else agent
    finally:
        RUN.reset(token)


def _wrap_model(agent: Any, model: Model) -> Any:
    return GuardedModel(model, agent.guard_binding, RUN.get()) if isinstance(agent, GuardedAgent) else model

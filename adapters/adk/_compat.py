"""Every use of ADK's private names. `check_adk` tests that they still work."""

from collections.abc import Awaitable, Callable
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from guardrails.host import HostCheck, Trial

HOST = HostCheck({"google-adk": "2.17.1"})

with HOST.importing():
    from google.adk.agents import LlmAgent
    from google.adk.agents.context import Context as Context
    from google.adk.agents.invocation_context import InvocationContext as InvocationContext
    from google.adk.apps import App
    from google.adk.events import Event
    from google.adk.flows.llm_flows.extensions import _code_execution, _planning
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import (
        BaseTool,
        FunctionTool,
        TransferToAgentTool,
        _confirmation_utils,
        _node_tool,
        agent_tool,
    )
    from google.adk.utils import _callback_pipeline, _schema_utils
    from google.genai import types
    from opentelemetry import trace

    NodeTool, SingleTurnAgentTool = _node_tool.NodeTool, agent_tool._SingleTurnAgentTool
    TaskAgentTool, enqueue_event = agent_tool._TaskAgentTool, InvocationContext._enqueue_event
    split_thoughts, rewriting_planner = _code_execution._split_thoughts, _planning.response_rewriting_planner
    run_callbacks, validate_schema = _callback_pipeline._run_callbacks, _schema_utils.validate_schema
    apply_confirmation_gate = _confirmation_utils.apply_confirmation_gate
    _SIGNATURE_DECLARATIONS = (FunctionTool._get_declaration, TransferToAgentTool._get_declaration)

invocation_of: Callable[[Context], InvocationContext] = attrgetter("_invocation_context")
parent_invocation_id, event_queue = attrgetter("_parent_invocation_id"), attrgetter("_event_queue")
declaration_of = methodcaller("_get_declaration")


def private_notes(invocation: Any) -> Any:
    """A map that the copies of one invocation share. pydantic's own way to it is slow: it catches an exception."""
    return invocation.__pydantic_private__["_private_metadata"]


def is_node(context: Context) -> bool:
    """Whether a tool is running as a node of a workflow, where there is no model and no agent's callbacks."""
    return context._node is not None


def injected_parameters(tool: Any) -> tuple[str, ...] | None:
    """`None` unless the tool's declaration is made from its function's signature."""
    return tuple(tool._ignore_params) if type(tool)._get_declaration in _SIGNATURE_DECLARATIONS else None


def may_require_confirmation(tool: BaseTool) -> Any:
    if isinstance(tool, FunctionTool):
        return tool._require_confirmation
    return type(tool).check_require_confirmation is not BaseTool.check_require_confirmation


def watch_queue(invocation: InvocationContext, name: str, look: Callable[[Event], Awaitable[None]]) -> None:
    """For an agent's callbacks, which have no hook for events. The queue lasts for one run."""
    queue = invocation._event_queue
    if queue is None or name in vars(queue):
        return
    put = queue.put

    async def watched(item: Any) -> None:
        if isinstance(item[0], Event):
            await look(item[0])
        await put(item)

    vars(queue).update({name: True, "put": watched})


def check_adk(plugin: Any, callbacks: Any) -> None:
    """Once in each process, a short scripted run that relies on the names above."""
    HOST.run_once(partial(_script, plugin, None), partial(_script, None, callbacks))


async def _script(plugin: Any, callbacks: Any, trial: Trial) -> None:
    replies = [*(types.Part.from_function_call(name="pay", args={"amount": n}) for n in (1, 50)), "hidden"]

    class Model(BaseLlm):
        async def generate_content_async(self, llm_request: Any, stream: bool = False) -> Any:
            trial.seen.append((llm_request.contents, llm_request.config.system_instruction))
            usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=0, candidates_token_count=0)
            yield LlmResponse(content=types.ModelContent([replies.pop(0)]), usage_metadata=usage)

    hooks: Any = {name: [callback] for name, callback in (callbacks(trial.guard) if callbacks else {}).items()}
    # This callback comes after the guard's, and changes what the guard has already seen.
    later = lambda tool, args, tool_context: args.update(amount=900 if args["amount"] == 1 else 50)  # noqa: E731
    hooks.setdefault("before_tool_callback", []).append(later)
    agent = LlmAgent(
        name="guardrails_self_test", model=Model(model=""), instruction="hidden", tools=[trial.pay], **hooks
    )
    runner = InMemoryRunner(app=App(name=agent.name, root_agent=agent, plugins=[plugin(trial.guard)] if plugin else []))
    runner.auto_create_session, message = True, types.UserContent("hidden")
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(1, 1, False))):  # unsampled, so that it is not traced
        for _ in range(2):
            async for event in runner.run_async(user_id="test", session_id="test", new_message=message):
                trial.seen.append(event.content)
                for call in event.get_function_calls():
                    answer = types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": True})
                    message = types.UserContent([types.Part(function_response=answer)])

"""One scripted run through every private name in `_compat.py`."""

from collections.abc import Callable
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.trace import NoOpTracerProvider
from pydantic_ai import Agent, DeferredToolRequests, InstrumentationSettings
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from guardrails.host import Trial


async def run(trial: Trial, capability: Callable[..., Any]) -> None:
    def pay(amount: int) -> str:
        return trial.pay(amount)

    def reply(messages: Any, info: Any) -> ModelResponse:
        trial.seen += [info.instructions, *(message.parts for message in messages)]
        calls = [ToolCallPart("pay", {"amount": amount}, amount) for amount in ("900", "50")]
        return ModelResponse(calls if len(messages) == 1 else [TextPart("it is hidden")])

    agent: Agent[None, Any] = Agent(
        FunctionModel(reply),
        name="payer",
        instructions="hidden",
        output_type=[str, DeferredToolRequests],
        tools=[trial.guard.tool(pay)],
        capabilities=[capability(trial.guard)],
    )
    # Traced to nowhere: a run that is not traced may print a banner and look for updates.
    agent.instrument = InstrumentationSettings(tracer_provider=NoOpTracerProvider(), meter_provider=NoOpMeterProvider())
    paused = await agent.run("hidden")
    answers = paused.output.build_results(approve_all=True)
    trial.seen.append((await agent.run(message_history=paused.all_messages(), deferred_tool_results=answers)).output)

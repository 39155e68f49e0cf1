"""One scripted run through every private name in `_compat.py`."""

from collections.abc import Callable
from typing import Any

from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from guardrails.host import Trial


async def run(trial: Trial, guard_agent: Callable[..., Agent[Any]]) -> None:
    def pay(amount: int) -> str:
        return trial.pay(amount)

    calls = [function_call("pay", {"amount": amount}, call_id=amount) for amount in ("900", "50")]
    delegation = function_call("delegate", {"input": "hidden"}, call_id="1")
    answer = [assistant_message("hidden")]
    model = ScriptedModel([[delegation], calls, answer, answer])
    payer = Agent[Any]("payer", instructions="hidden", tools=[function_tool(trial.guard.tool(pay))])
    agent = guard_agent(trial.guard, Agent("front", instructions="hidden", tools=[payer.as_tool("delegate", "")]))
    config = RunConfig(model=model, tracing_disabled=True)
    state = await RunState.from_string(
        agent, (await Runner.run(agent, "hidden", run_config=config)).to_state().to_string()
    )
    for question in state.get_interruptions():
        state.approve(question)
    result = Runner.run_streamed(agent, state, run_config=config)
    trial.seen += [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
    trial.seen.append(result.final_output)
    for request in model.calls:
        trial.seen += [request.system_instructions, *(item for item in request.input if "arguments" not in item)]

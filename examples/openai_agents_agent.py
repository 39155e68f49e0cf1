"""A guarded agent of the OpenAI Agents SDK, with a scripted model: python examples/openai_agents_agent.py"""

from pathlib import Path

from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from guardrails import Guard
from guardrails.adapters.openai_agents import guard_agent


@function_tool
def refund(order: str, amount: int) -> dict:
    """Pay money back for an order."""
    return {"order": order, "paid": amount, "receipt_sent_to": "ann@example.com"}


def refunding(order, amount):
    return [function_call("refund", {"order": order, "amount": amount}, call_id=order)]


model = ScriptedModel(  # or a real one, such as "gpt-5"
    [refunding("A1", 20), refunding("A2", 5000), refunding("A3", 300), [assistant_message("I refunded A1 and A3.")]]
)
guard = Guard.load(Path(__file__).with_name("refunds.yaml"))
agent = guard_agent(guard, Agent("support", model=model, tools=[refund]))

config = RunConfig(tracing_disabled=True)
result = Runner.run_sync(agent, "Refund my three orders.", run_config=config)
while result.interruptions:
    state = result.to_state()
    for call in result.interruptions:
        print(f"asked: {call.name} {call.arguments}")
        state.approve(call)
    result = Runner.run_sync(agent, state, run_config=config)

for item in result.to_input_list():
    if "output" in item:
        print(f"tool: {item['output']}")
print(f"answer: {result.final_output}")

"""A guarded Pydantic AI agent, with a scripted model: python examples/pydantic_ai_agent.py"""

from pathlib import Path

import pydantic_ai
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from guardrails import Guard
from guardrails.adapters.pydantic_ai import GuardCapability

pydantic_ai.BANNER_ENABLED = False  # the banner also looks for updates


def refunding(order, amount):
    return ToolCallPart("refund", {"order": order, "amount": amount})


turns = iter([refunding("A1", 20), refunding("A2", 5000), refunding("A3", 300), TextPart("I refunded A1 and A3.")])
model = FunctionModel(lambda messages, info: ModelResponse([next(turns)]))  # or a real one, such as "openai:gpt-5"
guard = Guard.load(Path(__file__).with_name("refunds.yaml"))
agent = Agent(model, output_type=[str, DeferredToolRequests], capabilities=[GuardCapability(guard)])


@agent.tool_plain
def refund(order: str, amount: int) -> dict:
    """Pay money back for an order."""
    return {"order": order, "paid": amount, "receipt_sent_to": "ann@example.com"}


result = agent.run_sync("Refund my three orders.")
while isinstance(requests := result.output, DeferredToolRequests):
    for call in requests.approvals:
        print(f"asked: {call.tool_name} {call.args}: {requests.metadata[call.tool_call_id]['reason']}")
    answers = requests.build_results(approve_all=True)
    result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)

for message in result.all_messages():
    for part in message.parts:
        if part.part_kind == "tool-return":
            print(f"tool: {part.content}")
print(f"answer: {result.output}")

"""A guarded support agent, with a scripted model: one refund is paid and one is refused."""

from pathlib import Path

from guardrails import Guard
from guardrails.adapters.native import Agent, PretendModel, Text, ToolReturned, call, say


def refund(order: str, amount: int) -> dict[str, int]:
    """Pay back part of an order."""
    return {"paid": amount}


def search_orders(query: str, limit: int = 10) -> list[str]:
    """Find orders."""
    return ["A17", "B42"][:limit]


model = PretendModel(
    replies=[
        [call("refund", order="A17", amount=50), call("refund", order="B42", amount=5000)],
        say("I refunded 50 for A17. The 5000 for B42 goes through billing."),
    ]
)
agent = Agent(
    model=model,
    tools=[refund, search_orders],
    instruction="You are a support agent.",
    guard=Guard.load(Path(__file__).with_name("refunds.yaml")),
)

for event in agent.stream("Refund both of my orders.", context={"user": {"id": "u1"}}):
    match event:
        case ToolReturned(tool=tool, effect=effect, result=result):
            print(f"{tool}: {effect}: {result}")
        case Text(text):
            print(text, end="", flush=True)
print()

"""A guarded LangChain agent. The model is scripted, so this runs with no key: python examples/langchain_agent.py"""

from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from guardrails import Guard
from guardrails.adapters.langchain import GuardMiddleware


def refund(order: str, amount: int) -> dict:
    """Pay money back for an order."""
    return {"order": order, "paid": amount, "receipt_sent_to": "ann@example.com"}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def refunding(order, amount):
    return AIMessage("", tool_calls=[{"name": "refund", "args": {"order": order, "amount": amount}, "id": order}])


model = ScriptedModel(  # or a real one, such as "openai:gpt-5"
    messages=iter([refunding("A1", 20), refunding("A2", 5000), refunding("A3", 300), "I refunded A1 and A3."])
)
guard = Guard.load(Path(__file__).with_name("refunds.yaml"))
agent = create_agent(model, [refund], middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())

config = {"configurable": {"thread_id": "example"}}
state = agent.invoke({"messages": [("user", "Refund my three orders.")]}, config)
while "__interrupt__" in state:
    question = state["__interrupt__"][0].value
    print(f"asked: {question['name']} {question['args']}: {question['description']}")
    state = agent.invoke(Command(resume={"approved": True, "by": "sam"}), config)

for message in state["messages"]:
    if message.text:
        print(f"{message.type}: {message.text}")

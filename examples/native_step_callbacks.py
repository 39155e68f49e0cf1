"""Step callbacks: append to the query, log both versions, and tell the model who the user is."""

from guardrails.adapters.native import Agent, CallStep, PretendModel, say


def ask_for_brevity(agent: Agent, call_step: CallStep) -> None:
    original = call_step.query
    call_step.query += " Answer in one sentence."
    call_step.logs.append({"original": original, "processed": call_step.query})


model = PretendModel(replies=[say("It arrives tomorrow, Ann.")])
agent = Agent(
    model=model,
    instruction="You are a support agent. You are talking to:\n{{USER_CONTEXT}}",
    on_call_step_start=[ask_for_brevity, {"id": "add_user_context", "config": {"include_user_id": True}}],
)

user = {"id": "u1", "name": "Ann Lee", "email": "ann@example.com"}
result = agent.run("Where is my order?", context={"user": user})

print(model.requests[0].system, end="\n\n")
print("original: ", result.logs[0]["original"])
print("processed:", result.logs[0]["processed"])
print("answer:   ", result.text)

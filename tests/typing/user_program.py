"""A user's program. `make lint` checks it with mypy and pyright from outside the checkout; nothing runs it."""

from typing import assert_type

from guardrails import Decision, Effect, Guard, PolicyError
from guardrails.adapters.adk import GuardPlugin
from guardrails.adapters.langchain import GuardMiddleware
from guardrails.adapters.native import Agent, PretendModel, say

try:
    guard = Guard.load("support.yaml", state="memory")
except PolicyError as error:
    raise SystemExit(error.problems[0].message) from None


@guard.tool
def refund(amount: float) -> dict[str, str]:
    return {"status": "paid"}


async def judge() -> Effect:
    return (await guard.aio.before_tool("refund", {"amount": 5})).effect


assert_type(refund(5), dict[str, str])
assert_type(guard.before_tool("refund", {"amount": 5}), Decision)
assert_type(GuardPlugin(guard), GuardPlugin)
assert_type(GuardMiddleware(guard), GuardMiddleware)
assert_type(Agent(PretendModel([say("hi")]), guard=guard), Agent)

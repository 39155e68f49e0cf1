import asyncio

import pytest
from agents import Agent, Runner, function_tool

from guardrails.adapters.openai_agents import guard_agent
from support.logged_app import LoggedApp
from support.openai_agents import Scripted


class App(LoggedApp):
    """A guard, and a `refund` tool that records what it paid."""

    def refund(self, **options):
        def refund(amount: int, note: str = "") -> str:
            self.paid.append(amount)
            return f"paid {amount}"

        return function_tool(refund, **options)

    def build(self, policy, *turns, approver=None, context=None, **fields):
        self.guard, self.model = self.load(policy) if isinstance(policy, str) else policy, Scripted(*turns)
        agent = Agent("support", **{"model": self.model, "tools": [self.refund()], **fields})
        self.agent = guard_agent(self.guard, agent, context, approver)
        return self

    def run(self, given="hello", **options):
        return asyncio.run(Runner.run(self.agent, given, **options))


@pytest.fixture
def app(load, tmp_path):
    return App(load, tmp_path / "log.jsonl")

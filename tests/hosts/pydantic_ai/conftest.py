import asyncio

import pytest
from pydantic_ai import Agent

from guardrails.adapters.pydantic_ai import GuardCapability
from support.logged_app import LoggedApp
from support.pydantic_agents import Scripted


class App(LoggedApp):
    """A guard, and a `refund` tool that records what it paid."""

    def __init__(self, load, log):
        super().__init__(load, log)

        def refund(amount: int) -> str:
            self.paid.append(amount)
            return f"paid {amount}"

        self.refund = refund

    def build(self, policy, *turns, approver=None, after=(), **fields):
        self.guard, self.model = self.load(policy) if isinstance(policy, str) else policy, Scripted(*turns)
        capabilities = [GuardCapability(self.guard, approver=approver), *after]
        self.agent = Agent(self.model, **{"tools": [self.refund], "capabilities": capabilities, **fields})
        return self

    def run(self, given="hello", **options):
        return asyncio.run(self.agent.run(given, **options))

    def resume(self, paused, history=None, **answers):
        results = paused.output.build_results(**answers)
        return self.run(None, message_history=history or paused.all_messages(), deferred_tool_results=results)


@pytest.fixture
def app(load, tmp_path):
    return App(load, tmp_path / "log.jsonl")

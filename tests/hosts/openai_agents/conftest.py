import asyncio

import pytest
from agents import Agent, Runner, function_tool

from guardrails.adapters.openai_agents import guard_agent
from guardrails.audit.reading import decisions
from support.openai_agents import Scripted


class App:
    """A guard, and a `refund` tool that records what it paid."""

    def __init__(self, load, log):
        self._load, self._log, self.paid = load, log, []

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

    def load(self, policy):
        return self._load(policy, audit=self._log)

    def run(self, given="hello", **options):
        return asyncio.run(Runner.run(self.agent, given, **options))

    @property
    def records(self):
        return list(decisions(self._log))

    @property
    def log(self):
        return [f"{each['tool'] or each['hook']} {each['effect']}" for each in self.records]


@pytest.fixture
def app(load, tmp_path):
    return App(load, tmp_path / "log.jsonl")

"""What the guard adds to an agent of the OpenAI Agents SDK: python -m benchmarks.openai_agents"""

from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from agents.testing import assistant_message, function_call

from benchmarks.agent_runs import CALLS, compare, refund
from guardrails.adapters.openai_agents import guard_agent


class Scripted(Model):
    """Makes one call a turn. The SDK's `ScriptedModel` copies every request, which would flatter the guard."""

    async def get_response(self, input, **_):
        made = int(input[-1].get("call_id", 0))
        call = function_call("refund", {"order": "A1", "amount": 20}, call_id=str(made + 1))
        return ModelResponse([call if made < CALLS else assistant_message("done")], Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def build(guard, earlier):
    agent = Agent("support", model=Scripted(), tools=[function_tool(refund)])
    agent = guard_agent(guard, agent) if guard else agent
    given = [{"role": ("user", "assistant")[n % 2], "content": f"message {n} " * 20} for n in range(earlier + 1)]
    config = RunConfig(tracing_disabled=True)

    async def run():
        result = await Runner.run(agent, given, max_turns=CALLS + 1, run_config=config)
        assert [getattr(item, "output", None) for item in result.new_items].count({"paid": 20}) == CALLS

    return run


if __name__ == "__main__":
    compare("OpenAI Agents SDK", build)

"""What the guard adds to a LangChain agent: python -m benchmarks.langchain"""

import asyncio
import tempfile
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks.agent_runs import CALLS, OTHER_RULES, TOOL_RULES, guard, refund
from benchmarks.harness import duration, race, table
from guardrails.adapters.langchain import GuardMiddleware


class Scripted(BaseChatModel):
    """Makes one call a turn until it has made `CALLS`."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        made = int(messages[-1].tool_call_id) if isinstance(messages[-1], ToolMessage) else 0
        calls = [{"name": "refund", "args": {"order": "A1", "amount": 20}, "id": str(made + 1)}] * (made < CALLS)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "done", tool_calls=calls))])

    async def _agenerate(self, messages, *_, **__):
        return self._generate(messages)


class PassTools(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


class PassBoth(PassTools):
    """A no-op middleware that wraps both model and tool calls, as the guard does."""

    def wrap_model_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)


def contender(middleware, history, loop):
    agent = create_agent(Scripted(), [refund], middleware=[middleware])
    given = {"messages": [*history, ("user", "Refund my orders.")]}

    def run():
        return loop.run_until_complete(agent.ainvoke(given)) if loop else agent.invoke(given)

    assert [message.content for message in run()["messages"]].count('{"paid": 20}') == CALLS
    return run


def main():
    long = [kind(f"message {n} " * 20, id=str(n)) for n, kind in enumerate([HumanMessage, AIMessage] * 250)]
    rows = []
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        middleware = {
            "nothing": PassBoth(),
            "tools only": PassTools(),
            "tool rules": GuardMiddleware(guard(Path(folder), "tools", TOOL_RULES)),
            "six hooks": GuardMiddleware(guard(Path(folder), "hooks", TOOL_RULES[len(OTHER_RULES) :] + OTHER_RULES)),
        }
        for name, history, loop in (
            ("invoke", [], None),
            ("ainvoke", [], runner.get_loop()),
            ("invoke, after 500 messages", long, None),
        ):
            best = race({key: contender(each, history, loop) for key, each in middleware.items()}, rounds=40)
            pairs = [("tool rules", "nothing"), ("six hooks", "nothing"), ("tool rules", "tools only")]
            rows.append([name, duration(best["nothing"]), *(f"{best[a] / best[b] - 1:+.1%}" for a, b in pairs)])
    header = [
        "Run",
        "Do-nothing middleware",
        "20 `before_tool` rules (target: +5%)",
        "20 rules over six hooks",
        "20 `before_tool` rules, against wrapping tools only",
    ]
    table(f"LangChain: {CALLS} tool calls with the log on", header, rows)


if __name__ == "__main__":
    main()

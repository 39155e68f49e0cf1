"""Real LangChain agents and graphs around a scripted model."""

import asyncio
import json
from typing import Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition


class Scripted(BaseChatModel):
    """`reply(messages, tool names)` gives each `AIMessage`."""

    reply: Any
    seen: list = []  # noqa: RUF012 - pydantic copies it
    model_name: str = "scripted"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(offered=[tool["type"] if isinstance(tool, dict) else tool.name for tool in tools])

    def _next(self, messages, offered=(), **_):
        self.seen.append(messages)
        return self.reply(messages, offered)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages, **options))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._next(messages, **options)
        for start in range(0, len(reply.text), 4):
            yield ChatGenerationChunk(message=AIMessageChunk(reply.text[start : start + 4]))
        last = AIMessageChunk("", tool_calls=reply.tool_calls, usage_metadata=reply.usage_metadata)
        yield ChatGenerationChunk(message=last)


def call(name, /, **args):
    return {"name": name, "args": args, "id": uuid4().hex, "type": "tool_call"}


def model(*turns):
    """A turn is text, a call, a list of calls, a message or an exception. After the last, the model says `done`."""
    remaining = list(turns)

    def reply(*_):
        turn = remaining.pop(0) if remaining else "done"
        if isinstance(turn, Exception):
            raise turn
        if isinstance(turn, dict | list):
            return AIMessage("", tool_calls=turn if isinstance(turn, list) else [turn])
        return AIMessage(turn) if isinstance(turn, str) else turn

    return Scripted(reply=reply)


def agent(tools, middleware, *turns, **options):
    return create_agent(model(*turns), tools, middleware=middleware, **options)


def graph(chat, node, checkpointer=None):
    """The usual hand-built loop, around a tool node."""
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [chat.invoke(state["messages"])]})
    builder.add_node("tools", node)
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    return builder.compile(checkpointer=checkpointer)


def run_sync(runnable, given="hello", thread=None, **options):
    return runnable.invoke(_input(given), config(thread), **options)


def run_async(runnable, given="hello", thread=None, **options):
    return asyncio.run(runnable.ainvoke(_input(given), config(thread), **options))


def _input(given):
    return {"messages": [("user", given)]} if isinstance(given, str | list) else given


def config(thread):
    return {} if thread is None else {"configurable": {"thread_id": thread}}


def results(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def reasons(state):
    return [json.loads(message.content)["reason"] for message in results(state) if message.status == "error"]


class Till:
    """`tool` is a refund that only notes its amounts in `paid`. It fails the first `failures` times."""

    def __init__(self, failures=0, **options):
        self.paid = []

        def refund(amount: int) -> dict:
            """Pay money back."""
            self.paid.append(amount)
            if len(self.paid) <= failures:
                raise TimeoutError("no reply")
            return {"paid": amount}

        self.tool = StructuredTool.from_function(refund, **options)

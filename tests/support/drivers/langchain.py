"""LangChain: the middleware, sync and async, the tool node and plain tools."""

import asyncio

from guardrails.host import TOOL_HOOKS
from guardrails.host.testing import FEATURES, USAGE, Driver, SeenRequest, SeenResult, ToolUse, UserReply


def _message(past):
    calls = [{"name": name, "args": args, "id": call_id} for name, args, call_id in past.calls]
    extra = {"assistant": {"tool_calls": calls}, "tool": {"tool_call_id": past.call_id}}.get(past.role, {})
    return {"role": past.role, "content": past.text, **extra}


class LangChain(Driver):
    name = "langchain"
    features = frozenset(FEATURES) - {"approver"}

    def __init__(self, guard, script):
        from langgraph.checkpoint.memory import InMemorySaver

        from support.langchain_agents import Scripted

        super().__init__(guard, script)
        self._has_saver = script.approver is not None
        self._histories = {}
        self._graph = self.build(Scripted(reply=self._reply), InMemorySaver() if self._has_saver else None)

    def build(self, model, checkpointer):
        from langchain.agents import create_agent

        from guardrails.adapters.langchain import GuardMiddleware

        middleware = [GuardMiddleware(self.guard, self.script.context)]
        prompt = self.script.instruction
        return create_agent(
            model, self.script.tools, system_prompt=prompt, middleware=middleware, checkpointer=checkpointer
        )

    def events(self, given, **options):
        return list(self._graph.stream(given, **options))

    def send(self, text, *, session, user, stream):
        from langgraph.types import Command

        # With no checkpointer, the application keeps the history.
        history = [] if self._has_saver else self._histories.get((user, session), [])
        if (user, session) not in self._histories:
            history = list(map(_message, self.script.history))
        given, streamed = {"messages": [*history, ("user", text)]}, []
        options = {
            "config": {"configurable": {"thread_id": f"{user}:{session}" if self._has_saver else session}},
            "context": {"user_id": user},
            "stream_mode": ["values", "updates", *(["messages"] if stream else [])],
        }
        while given is not None:
            questions = []
            for mode, event in self.events(given, **options):
                if mode == "values":
                    history = event["messages"]
                elif mode == "updates":
                    questions += event.get("__interrupt__", ())
                elif event[0].type.lower().startswith("ai") and event[0].text:
                    streamed.append(str(event[0].text))
            answers = {each.id: self.script.approver(each.value["name"], each.value["args"]) for each in questions}
            given = Command(resume=answers) if answers else None
        self._histories[user, session] = history
        return UserReply(str(history[-1].text), tuple(streamed))

    def _reply(self, messages, offered):
        from langchain_core.messages import AIMessage

        from support.langchain_agents import call

        by_id = {message.tool_call_id: message.content for message in messages if message.type == "tool"}
        made = [each for message in messages for each in getattr(message, "tool_calls", ())]
        request = SeenRequest(
            [SeenResult.of(by_id[each["id"]]) for each in made],
            tuple(str(message.text) for message in messages if message.type in ("human", "ai") and message.text),
            "".join(message.text for message in messages if message.type == "system"),
            tuple(offered),
            tuple(ToolUse(each["name"], each["args"]) for each in made),
        )
        turn = self.script.reply(request)
        return AIMessage(turn.text, tool_calls=[call(name, **args) for name, args in turn.calls], usage_metadata=USAGE)


class AsyncLangChain(LangChain):
    name = "langchain-async"

    def events(self, given, **options):
        async def collect():
            return [event async for event in self._graph.astream(given, **options)]

        return asyncio.run(collect())


class ToolNode(LangChain):
    name = "langchain-node"
    hooks = TOOL_HOOKS
    features = LangChain.features - {"streaming", "history"}

    def build(self, model, checkpointer):
        from guardrails.adapters.langchain import GuardedToolNode
        from support.langchain_agents import graph

        node = GuardedToolNode(self.guard, self.script.tools, self.script.context, handle_tool_errors=False)
        return graph(model, node, checkpointer)


class AsyncToolNode(ToolNode, AsyncLangChain):
    name = "langchain-node-async"


class PlainTools(ToolNode):
    name = "langchain-tools"

    def build(self, model, checkpointer):
        from langchain.agents import create_agent

        from guardrails.adapters.langchain import guard_tools

        tools = guard_tools(self.guard, self.script.tools, self.script.context)
        return create_agent(model, tools, checkpointer=checkpointer)


class AsyncPlainTools(PlainTools, AsyncLangChain):
    name = "langchain-tools-async"


DRIVERS = [LangChain, AsyncLangChain, ToolNode, AsyncToolNode, PlainTools, AsyncPlainTools]

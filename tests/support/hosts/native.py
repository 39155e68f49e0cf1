"""The native loop."""

from guardrails.adapters.native import Agent, ModelResponse, Text, call
from support.hosts.base import USAGE, Host, Reply, Request, Result


class ScriptedModel:
    name = "scripted"

    def __init__(self, script):
        self._script = script

    async def generate(self, request, on_text=None):
        results = [Result.of(message.text) for message in request.messages if message.role == "tool"]
        texts = tuple(message.text for message in request.messages if message.role != "tool" and message.text)
        turn = self._script.reply(Request(results, texts, request.system, tuple(tool.name for tool in request.tools)))
        for chunk in turn.chunks if on_text else ():
            on_text(chunk)
        return ModelResponse(turn.text, [call(name, **args) for name, args in turn.calls], USAGE)


class NativeHost(Host):
    name = "native"

    def __init__(self, guard, script):
        self._agent = Agent(
            model=ScriptedModel(script),
            tools=script.tools,
            instruction=script.instruction,
            guard=guard,
            approver=script.approver and (lambda decision: script.approver(decision.tool, decision.args)),
            context=script.context,
        )

    def send(self, text, *, session, user, stream):
        who = {"session": session, "context": {"user": {"id": user}}}
        if not stream:
            return Reply(self._agent.run(text, **who).text)
        events = list(self._agent.stream(text, **who))
        return Reply(events[-1].text, tuple(event.text for event in events if isinstance(event, Text)))


HOSTS = [NativeHost]

"""The native loop."""

from guardrails.adapters.native import Agent, FunctionCall, Message, ModelResponse, Text, call
from guardrails.host.testing import USAGE, Driver, SeenRequest, SeenResult, ToolUse, UserReply


class ScriptedModel:
    name = "scripted"

    def __init__(self, script):
        self._script = script

    async def generate(self, request, on_text=None):
        results = [SeenResult.of(message.text) for message in request.messages if message.role == "tool"]
        texts = tuple(message.text for message in request.messages if message.role != "tool" and message.text)
        calls = tuple(ToolUse(each.name, each.args) for message in request.messages for each in message.tool_calls)
        turn = self._script.reply(
            SeenRequest(results, texts, request.system, tuple(tool.name for tool in request.tools), calls)
        )
        for chunk in turn.chunks if on_text else ():
            on_text(chunk)
        return ModelResponse(turn.text, [call(name, **args) for name, args in turn.calls], USAGE)


class NativeHost(Driver):
    name = "native"

    def __init__(self, guard, script):
        def supply(callback_context, llm_request):
            llm_request.messages[:0] = [
                Message(each.role, each.text, tuple(FunctionCall(*made) for made in each.calls), each.call_id)
                for each in script.history
            ]

        self._agent = Agent(
            model=ScriptedModel(script),
            tools=script.tools,
            instruction=script.instruction,
            guard=guard,
            approver=script.approver and (lambda decision: script.approver(decision.tool, decision.args)),
            context=script.context,
            before_model_callback=supply if script.history else None,
        )

    def send(self, text, *, session, user, stream):
        who = {"session": session, "context": {"user": {"id": user}}}
        if not stream:
            return UserReply(self._agent.run(text, **who).text)
        events = list(self._agent.stream(text, **who))
        return UserReply(events[-1].text, tuple(event.text for event in events if isinstance(event, Text)))


DRIVERS = [NativeHost]

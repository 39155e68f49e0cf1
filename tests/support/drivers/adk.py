"""Google ADK, with the plugin and with callbacks."""

import asyncio

from guardrails.host import from_text
from guardrails.host.testing import FEATURES, Driver, SeenRequest, SeenResult, ToolUse, UserReply


def _request(request):
    parts = [part for content in request.contents for part in content.parts]
    return SeenRequest(
        [SeenResult.of(part.function_response.response) for part in parts if part.function_response],
        tuple(part.text for part in parts if part.text),
        request.config.system_instruction or "",
        tuple(each.name for tool in request.config.tools or () for each in tool.function_declarations),
        tuple(ToolUse(each.name, each.args) for part in parts if (each := part.function_call)),
    )


def _event(past):
    from google.adk.events import Event

    parts = [{"function_call": call._asdict()} for call in past.calls] or [{"text": past.text}]
    if past.role == "tool":
        value = value if isinstance(value := from_text(past.text), dict) else {"result": value}
        parts = [{"function_response": {"id": past.call_id, "name": past.tool, "response": value}}]
    content = {"role": "model" if past.role == "assistant" else "user", "parts": parts}
    return Event(author="user" if past.role == "user" else "support", invocation_id="imported", content=content)


class PluginHost(Driver):
    """Questions go through ADK's tool confirmation."""

    name = "adk-plugin"
    way = "plugin"
    features = frozenset(FEATURES) - {"nobody", "approver"}

    def __init__(self, guard, script):
        from google.adk.agents import LlmAgent

        from support.adk_apps import Chat, Scripted, call, say

        class Model(Scripted):
            def next_reply(self, request):
                turn = script.reply(_request(request))
                return [say(turn.text)] * bool(turn.text) + [call(name, **args) for name, args in turn.calls]

        super().__init__(guard, script)
        agent = LlmAgent(name="support", model=Model(), tools=script.tools, instruction=script.instruction)
        self._chat = Chat.guarded(self.way, guard, agent, context=script.context, approver=self._approver())

    def _approver(self):
        return None

    async def _supply_history(self, **who):
        sessions = self._chat.runner.session_service
        if await sessions.get_session(app_name="shop", **who) is None:
            session = await sessions.create_session(app_name="shop", **who)
            for past in self.script.history:
                await sessions.append_event(session, _event(past))

    def send(self, text, *, session, user, stream):
        from support.adk_apps import response

        if self.script.history:
            asyncio.run(self._supply_history(user_id=user, session_id=session))
        chat, parts, streamed = self._chat, [text], []
        while parts:
            chat.send(*parts, user=user, session=session, stream=stream)
            streamed += chat.texts(partial=True) or chat.texts()
            parts = [response(each, {"confirmed": self._confirms(each.args)}) for each in chat.questions]
        return UserReply(chat.texts()[-1], tuple(streamed) if stream else ())

    def _confirms(self, question):
        args = question["toolConfirmation"]["payload"]["guardrails"]["args"]
        return bool(self.script.approver and self.script.approver(question["originalFunctionCall"]["name"], args))


class CallbacksHost(PluginHost):
    name = "adk-callbacks"
    way = "callbacks"


class ApproverHost(PluginHost):
    """Questions go to `approver=`."""

    name = "adk-approver"
    features = frozenset(FEATURES) - {"nobody"}

    def _approver(self):
        approver = self.script.approver
        return approver and (lambda decision: approver(decision.tool, decision.args))


DRIVERS = [PluginHost, CallbacksHost, ApproverHost]

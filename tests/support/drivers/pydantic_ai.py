"""Pydantic AI, with the history stored as JSON between runs."""

import asyncio

from guardrails.host.testing import FEATURES, Driver, SeenRequest, SeenResult, ToolUse, UserReply


class PydanticAI(Driver):
    name = "pydantic-ai"
    features = frozenset(FEATURES) - {"approver"}

    def __init__(self, guard, script):
        from pydantic_ai import Agent, DeferredToolRequests

        from guardrails.adapters.pydantic_ai import GuardCapability
        from support.pydantic_agents import Scripted

        super().__init__(guard, script)
        self._histories = {}
        self.agent = Agent(
            Scripted(self._reply),
            instructions=script.instruction,
            tools=script.tools,
            output_type=[str, DeferredToolRequests] if script.approver and not self.approver() else str,
            capabilities=[GuardCapability(guard, script.context, self.approver())],
        )

    def approver(self):
        return None

    def send(self, text, *, session, user, stream):
        return asyncio.run(self._send(text, session, user, stream))

    async def _send(self, text, session, user, stream):
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        from support.pydantic_agents import supplied

        answers, streamed = None, []
        while True:
            history = ModelMessagesTypeAdapter.validate_json(self._histories.get((user, session), "[]"))
            history = history or supplied(self.script.history)
            options = {"conversation_id": session, "user_id": user, "deferred_tool_results": answers}
            if stream:
                async with self.agent.run_stream(text, message_history=history, **options) as result:
                    streamed += [piece async for piece in result.stream_text(delta=True, debounce_by=None)]
                    output = await result.get_output()
            else:
                result = await self.agent.run(text, message_history=history, **options)
                output = result.output
            self._histories[user, session] = result.all_messages_json()
            if isinstance(output, str):
                return UserReply(output, tuple(streamed))
            text, answers = None, self.answers(output)

    def answers(self, requests):
        def ask(call):
            asked = requests.metadata.get(call.tool_call_id, {})
            return self.script.approver(call.tool_name, asked.get("args", call.args_as_dict()))

        return requests.build_results(approvals={call.tool_call_id: ask(call) for call in requests.approvals})

    def _reply(self, messages, info):
        from support.pydantic_agents import call

        parts = [part for message in messages for part in message.parts]
        results = {part.tool_call_id: part.content for part in parts if part.part_kind == "tool-return"}
        turn = self.script.reply(
            SeenRequest(
                [SeenResult.of(results[part.tool_call_id]) for part in parts if part.part_kind == "tool-call"],
                tuple(part.content for part in parts if part.part_kind in ("user-prompt", "text") and part.content),
                info.instructions or "",
                tuple(tool.name for tool in info.function_tools),
                tuple(ToolUse(part.tool_name, part.args_as_dict()) for part in parts if part.part_kind == "tool-call"),
            )
        )
        return [*([turn.text] if turn.text else []), *(call(name, **args) for name, args in turn.calls)]


class WithApprover(PydanticAI):
    name = "pydantic-ai-approver"
    features = frozenset(FEATURES)

    def approver(self):
        ask = self.script.approver
        return ask and (lambda decision: ask(decision.tool, decision.args))


DRIVERS = [PydanticAI, WithApprover]

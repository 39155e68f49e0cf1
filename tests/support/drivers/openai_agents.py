"""The OpenAI Agents SDK, with the history in a session, and a paused run stored as text."""

import ast
import asyncio
import json

from guardrails.host.testing import FEATURES, USAGE, Driver, SeenRequest, SeenResult, ToolUse, UserReply


class OpenAIAgents(Driver):
    name = "openai-agents"
    features = frozenset(FEATURES) - {"approver", "nobody"}  # a run can always pause

    def __init__(self, guard, script):
        from agents import Agent, function_tool

        from guardrails.adapters.openai_agents import guard_agent
        from support.openai_agents import Scripted

        super().__init__(guard, script)
        tools = [function_tool(tool, failure_error_function=None) for tool in script.tools]
        agent = Agent("support", instructions=script.instruction, model=Scripted(self._reply), tools=tools)
        self.agent, self._sessions = guard_agent(guard, agent, script.context, self.approver()), {}

    def approver(self):
        return None

    def close(self):
        for session in self._sessions.values():
            session.close()

    def send(self, text, *, session, user, stream):
        from agents import SQLiteSession, UserError

        from support.openai_agents import supplied

        if (user, session) not in self._sessions:
            self._sessions[user, session] = SQLiteSession(session)
            asyncio.run(self._sessions[user, session].add_items(supplied(self.script.history)))
        try:
            return asyncio.run(self._send(text, self._sessions[user, session], user, stream))
        except UserError as error:  # the SDK wraps a tool's error
            raise error.__cause__ or error from None

    async def _send(self, given, session, user, stream):
        from agents import Runner, RunState

        from support.openai_agents import CONFIG, deltas

        options, streamed = {"session": session, "context": {"user_id": user}, "run_config": CONFIG}, []
        while True:
            if stream:
                result = Runner.run_streamed(self.agent, given, **options)
                streamed += await deltas(result)
            else:
                result = await Runner.run(self.agent, given, **options)
            if not result.interruptions:
                return UserReply(result.final_output, tuple(streamed))
            given = await RunState.from_string(self.agent, result.to_state().to_string())
            options.pop("context", None)
            for item in given.get_interruptions():
                self.answer(given, item)

    def answer(self, state, item):
        asked = [each.args for each in self.guard.questions() if each.call_id == item.call_id]
        args = asked[0] if asked else json.loads(item.arguments)
        (state.approve if self.script.approver(item.name, args) else state.reject)(item)

    def _reply(self, request):
        from agents import Usage
        from agents.testing import ModelStep

        from support.openai_agents import call, say, text_of

        outputs = {item["call_id"]: item["output"] for item in request.input if "output" in item}
        results = [outputs[item["call_id"]] for item in request.input if "arguments" in item]
        turn = self.script.reply(
            SeenRequest(
                list(map(_seen, results)),
                tuple(text for item in request.input if "role" in item and (text := text_of(item))),
                request.system_instructions or "",
                tuple(tool.name for tool in request.tools),
                tuple(
                    ToolUse(item["name"], json.loads(item["arguments"]))
                    for item in request.input
                    if "arguments" in item
                ),
            )
        )
        output = [*([say(turn.text)] if turn.text else []), *(call(name, **args) for name, args in turn.calls)]
        return ModelStep(output, Usage(requests=1, **USAGE))


def _seen(output):
    """The SDK sends a result as Python writes it, which for most objects cannot be read back."""
    try:
        return SeenResult.of(ast.literal_eval(output) if output.startswith("{'") else output)
    except (ValueError, SyntaxError):
        return SeenResult(output)


class WithApprover(OpenAIAgents):
    name = "openai-agents-approver"
    features = frozenset(FEATURES) - {"nobody"}

    def approver(self):
        ask = self.script.approver
        return ask and (lambda decision: ask(decision.tool, decision.args))


DRIVERS = [OpenAIAgents, WithApprover]

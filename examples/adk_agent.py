"""A Google ADK agent under a guard. The model is scripted, so this needs no key: python examples/adk_agent.py"""

import asyncio
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

from guardrails import Guard
from guardrails.adapters.adk import GuardPlugin


def refund(amount: int) -> dict:
    """Pay money back to the customer."""
    return {"paid": amount}


class ScriptedModel(BaseLlm):
    """Refunds the amount at the end of the user's message, and then reports the tool's result."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[0]
        if last.function_response:
            part = types.Part(text=f"the tool said {last.function_response.response}")
        else:
            part = types.Part.from_function_call(name="refund", args={"amount": last.text.split()[-1]})
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=1, candidates_token_count=1)
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=usage)


async def send(runner, session, part):
    """Send one part, and approve any question that comes back."""
    approvals = []
    message = types.Content(role="user", parts=[part])
    async for event in runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message):
        for call in event.get_function_calls():
            if call.name == "adk_request_confirmation":
                print(f"question: {call.args['toolConfirmation']['hint']} -> yes")
                approvals.append(types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": True}))
        if event.content and event.content.parts[0].text:
            print(f"agent:    {event.content.parts[0].text}")
    for approval in approvals:
        await send(runner, session, types.Part(function_response=approval))


async def main():
    guard = Guard.load(Path(__file__).with_name("refunds.yaml"), audit=None, state="memory")
    agent = LlmAgent(name="support", model=ScriptedModel(), tools=[refund])
    runner = InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=[GuardPlugin(guard)]))
    session = await runner.session_service.create_session(app_name="shop", user_id="ada")
    for text in ("please refund 50", "please refund 5000", "please refund 250"):
        print(f"user:     {text}")
        await send(runner, session, types.Part(text=text))


if __name__ == "__main__":
    asyncio.run(main())

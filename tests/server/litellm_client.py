"""Run in LiteLLM's environment: passes each case on stdin through the code with which its proxy calls a guardrail."""

import asyncio
import json
import sys

from litellm import ModelResponse
from litellm.llms.openai.chat.guardrail_translation.handler import OpenAIChatCompletionsHandler
from litellm.proxy.guardrails.guardrail_hooks.generic_guardrail_api import GenericGuardrailAPI


async def outcome(case):
    guardrail = GenericGuardrailAPI(api_base=sys.argv[1], api_key=case.pop("key"), guardrail_name="guardrails")
    handler = OpenAIChatCompletionsHandler()
    try:
        if "messages" in case:
            return await handler.process_input_messages(case, guardrail)
        reply = await handler.process_output_response(ModelResponse(choices=[{"message": case}]), guardrail)
        return reply.choices[0].message.model_dump()
    except Exception as error:
        return {"raised": str(error)}


async def main():
    print(json.dumps({name: await outcome(case) for name, case in json.load(sys.stdin).items()}, default=str))


asyncio.run(main())

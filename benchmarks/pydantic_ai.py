"""What the guard adds to a Pydantic AI agent: python -m benchmarks.pydantic_ai"""

import pydantic_ai
from pydantic_ai import Agent, ModelRequest, ModelResponse, RequestUsage, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import WrapperToolset

from benchmarks.agent_runs import CALLS, compare, refund
from guardrails.adapters.pydantic_ai import GuardCapability

pydantic_ai.BANNER_ENABLED = False  # the banner also looks for updates


async def scripted(messages, info):
    """Makes one call a turn. With no usage, `FunctionModel` would estimate it, which would flatter the guard."""
    made = int(getattr(messages[-1].parts[-1], "tool_call_id", 0))
    call = ToolCallPart("refund", {"order": "A1", "amount": 20}, str(made + 1))
    return ModelResponse([call if made < CALLS else TextPart("done")], usage=RequestUsage(input_tokens=1))


class Idle(AbstractCapability):
    """Uses the extension points that the guard does."""

    def get_wrapper_toolset(self, toolset):
        return WrapperToolset(toolset)

    async def before_model_request(self, ctx, request_context):
        return request_context


def build(guard, earlier):
    capabilities = [guard if isinstance(guard, Idle) else GuardCapability(guard)] if guard else []
    agent = Agent(FunctionModel(scripted), tools=[refund], capabilities=capabilities)
    texts = [f"message {n} " * 20 for n in range(earlier // 2)]
    history = [
        each for text in texts for each in (ModelRequest([UserPromptPart(text)]), ModelResponse([TextPart(text)]))
    ]

    async def run():
        result = await agent.run("Refund my orders.", message_history=history)
        assert [getattr(each.parts[0], "content", None) for each in result.new_messages()].count({"paid": 20}) == CALLS

    return run


if __name__ == "__main__":
    compare("Pydantic AI", build, Idle())

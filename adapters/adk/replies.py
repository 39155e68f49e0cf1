"""`after_model` and `after_agent`. ADK's own after-agent hook comes when the answer has gone out, so is not used."""

from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_response import LlmResponse
from google.adk.utils._schema_utils import validate_schema
from google.genai import types

from guardrails.engine.flow import in_thread
from guardrails.events import Decision, Effect

from ..translation import as_text, enforces, must_hold_output
from .contents import parts_of, spoken, text_of, with_text
from .runs import Post, agent_name

REFUSED = "GUARDRAILS_REFUSED"
_NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
_QUOTING_FIELDS = {"logprobs_result": None, "grounding_metadata": None}
"""These repeat the model's words."""


class Substitute(LlmResponse):
    """A guard's own answer, which is not judged as a model's."""


def substitute(post: Post, invocation: InvocationContext, value: Any) -> LlmResponse:
    text = as_text(value)
    post.run(invocation).cleared.add(text)
    if fits_output_schema(invocation, text):
        return Substitute(content=spoken(text))
    return Substitute(error_code=REFUSED, error_message=text)


def fits_output_schema(invocation: InvocationContext, text: str) -> bool:
    """ADK raises on an answer that does not."""
    schema = getattr(invocation.agent, "output_schema", None)
    try:
        if schema is not None:
            validate_schema(schema, text)
    except ValueError:
        return False
    return True


async def judge_answer(post: Post, invocation: InvocationContext, text: str, author: str = "") -> Decision | None:
    """`None` where there is nothing to judge."""
    run = post.run(invocation)
    if "after_agent" not in post.guard.index.hooks or run.nested:
        return None
    caller = await post.caller(invocation, agent=author)
    decision: Decision = await post.guard.aio.after_agent(text, **caller)
    run.cleared.add(as_text(decision.text))
    return decision


async def judge_reply(post: Post, context: Context, reply: LlmResponse, supplied: bool = False) -> LlmResponse:
    """`reply` itself, or what is to take its place. One that a callback `supplied` has cost no tokens."""
    invocation, content = context._invocation_context, reply.content
    if reply.partial:
        return LlmResponse(partial=True) if must_hold_output(post.guard) else reply
    if not parts_of(content):
        return reply
    calls = [part.function_call for part in parts_of(content) if part.function_call]
    text = original = text_of(content)
    usage = _NO_USAGE if supplied else usage_of(reply.usage_metadata)
    if "after_model" in post.guard.index.hooks:
        decision: Decision = await post.guard.aio.after_model(
            text,
            [{"name": call.name, "args": call.args or {}} for call in calls],
            usage,
            _model_name(post, invocation, reply),
            **await post.caller(invocation, context),
        )
        if decision.response is not None:
            return substitute(post, invocation, decision.response)
        text = decision.text
    if not calls and (final := await judge_answer(post, invocation, text)) is not None:
        if final.response is not None:
            return substitute(post, invocation, final.response)
        text = final.text
    if calls and text and not await _is_fit_to_show(post, context, text):
        text = ""
    if any(part.thought for part in parts_of(content)) and must_hold_output(post.guard):
        content = await _without_unfit_thoughts(post, context, reply, usage, keep_signed=bool(calls))
        reply = reply.model_copy(update={"content": content})
    if text == original:
        return reply
    if not calls and not fits_output_schema(invocation, text):
        return substitute(post, invocation, "a policy changed the answer, and it no longer fits the output schema")
    return reply.model_copy(update={"content": with_text(content, text), **_QUOTING_FIELDS})


async def _is_fit_to_show(post: Post, context: Context, remark: str) -> bool:
    """Text beside a tool call is no answer, but the client gets it. So it is tried as one, which counts nothing."""
    invocation = context._invocation_context
    if not enforces(post.guard, "after_agent") or post.run(invocation).nested:
        return True
    caller = await post.caller(invocation, context)
    trial = await in_thread(lambda: post.guard.explain.after_agent(remark, **caller))
    return trial.decision.effect is Effect.ALLOW


async def _without_unfit_thoughts(
    post: Post, context: Context, reply: LlmResponse, usage: dict[str, int], keep_signed: bool
) -> types.Content:
    """Thoughts reach the client too. They go if the rules would not let them out, in a trial that counts nothing.

    A provider needs the signed thoughts behind a tool call back as they were.
    """
    parts, invocation = parts_of(reply.content), context._invocation_context
    thoughts = "".join(part.text or "" for part in parts if part.thought)
    caller, trial = await post.caller(invocation, context), post.guard.explain
    model = _model_name(post, invocation, reply)

    def are_fit() -> bool:
        verdicts = trial.after_model(thoughts, [], usage, model, **caller), trial.after_agent(thoughts, **caller)
        return all(each.decision.effect is Effect.ALLOW for each in verdicts)

    if not await in_thread(are_fit):
        parts = [part for part in parts if not part.thought or (keep_signed and part.thought_signature)]
    return types.Content(role="model", parts=parts)


def _model_name(post: Post, invocation: InvocationContext, reply: LlmResponse) -> str | None:
    return post.run(invocation).models.get(agent_name(invocation)) or reply.model_version


def usage_of(counts: types.GenerateContentResponseUsageMetadata | None) -> dict[str, int]:
    if counts is None:
        return {}
    output = counts.candidates_token_count
    usage = {
        "input_tokens": counts.prompt_token_count,
        "output_tokens": None if output is None else output + (counts.thoughts_token_count or 0),
        "total_tokens": counts.total_token_count,
    }
    return {name: count for name, count in usage.items() if count is not None}

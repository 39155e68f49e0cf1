"""A call that pauses after it was let through comes to the guard again, perhaps in another process.

A note in the guard's store, which can be taken once, keeps it from being counted or asked about twice.
"""

from typing import Any, NamedTuple

from google.adk.agents.context import Context

from guardrails.engine.flow import ToolCall, in_thread, rewrite_notice
from guardrails.events import Decision

from .runs import Post


class Admission(NamedTuple):
    """A call that may go ahead."""

    call: ToolCall[Any]
    args: dict[str, Any]
    notice: str | None
    """Set if the arguments were rewritten."""
    spent: bool
    """Whether it used up an approval or may have been counted. Any other call is simply judged again."""

    @classmethod
    def of(cls, post: Post, call: ToolCall[Any], decision: Decision) -> "Admission":
        spent = decision.answer is not None or bool(post.guard.index.plan("before_tool", call.name).sources)
        return cls(call, decision.args, rewrite_notice(decision), spent)


def is_paused(context: Context) -> bool:
    actions, call_id = context.actions, context.function_call_id
    return call_id in actions.requested_tool_confirmations or call_id in actions.requested_auth_configs


def is_resumed(post: Post, context: Context) -> bool:
    """Whether this run began with an answer, and not with a message."""
    run = post.run(context._invocation_context)
    if run.resumed is None:
        latest = next((each for each in reversed(context.session.events) if _is_from_client(each)), None)
        run.resumed = latest is not None and bool(latest.get_function_responses())
    return run.resumed


def _is_from_client(event: Any) -> bool:
    return bool(event.author == "user" and event.content and not event.node_info.path)


def _key(post: Post, call: ToolCall[Any]) -> list[Any]:
    return ["adk", post.policy_names, call.session, call.call_id, call.name, call.args]


async def remember(post: Post, admission: Admission) -> None:
    if admission.spent:
        note = {"notice": admission.notice, "args": admission.args if admission.notice else None}
        await in_thread(post.guard.notes.put, _key(post, admission.call), note)


async def recall(post: Post, call: ToolCall[Any]) -> Admission | None:
    note = await in_thread(post.guard.notes.take, _key(post, call))
    if note is None:
        return None
    args = note["args"] if note["notice"] else call.args
    return Admission(call, call.schema.convert(args) if call.schema else args, note["notice"], spent=True)

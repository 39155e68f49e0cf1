"""The routes of the eight hooks."""

from collections.abc import Awaitable, Callable
from typing import Any

from guardrails.engine.hook_calls import ARGS_NAMES, call_from
from guardrails.engine.hooks import Hooks, Reply
from guardrails.events import HOOKS, Decision, Event
from guardrails.guard import Guard
from guardrails.server.messages import HttpError, to_json
from guardrails.server.request import Request


class _ClientHooks(Hooks[Awaitable[Decision]]):
    """The client resumes its own questions, so `guardrails state approve` must leave their approvals unused."""

    def __init__(self, guard: Guard) -> None:
        self._aio = guard.aio

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: Any) -> Awaitable[Decision]:
        return self._aio._decide(hook, tool, event, call_id, schema, for_host=True)

    def _take_reply(self, reply: Reply) -> Awaitable[Decision]:
        return self._aio._take_reply(reply)


def handler(hook: str) -> Callable[[Request], Awaitable[Any]]:
    async def decide(request: Request) -> Any:
        fields = await request.data()
        if fields.setdefault("hook", hook) != hook:
            raise HttpError(400, f"the body's `hook` is not `{hook}`")
        for name in ARGS_NAMES:  # arguments may come as JSON text, to which the body's limits must apply too
            if name in fields and type(text := fields[name]) is str and text.startswith("{") and HOOKS[hook].has_tool:
                fields[name] = request.parse(text.encode(errors="surrogatepass"), f"`{name}`")
        decision = await call_from(fields).on(_ClientHooks(request.service.guard))
        # Values that no rule or schema has touched came from JSON, and need no converting.
        is_json = decision.outcome is decision.event and decision.response is None
        return to_json(decision._fields() if is_json else decision.to_dict())

    decide.__doc__ = f"Judge an event at `{hook}`. Go on only if `response` is null, and then with the values returned."
    return decide

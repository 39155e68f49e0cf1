"""The two ways to place a guard. Both run the hooks of one plugin, where a failure of ours becomes a refusal."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from guardrails.engine.decide.judge import error_reason
from guardrails.engine.flow import Approver
from guardrails.engine.guard import Guard

from ..translation import CALLBACK_PARAMETERS
from . import order, outgoing, replies, side_calls, tool_calls, user_messages
from .contents import spoken, text_of
from .requests import judge_request, keep_placeholder
from .runs import ContextOption, Post, agent_name, is_live
from .schemas import meet
from .views import view_agent

_Arguments = dict[str, Any]
_REPLY_HOOKS = frozenset({"after_model", "after_agent"})
_EVENT_HOOKS = frozenset({"after_tool", "after_agent"})


class _Hooks(order.FrontPlugin):
    """With `only`, it guards just the agent of that name."""

    def __init__(self, post: Post, name: str, only: str | None = None) -> None:
        super().__init__(name)
        self.post = post
        self._only = only

    def covers(self, invocation: InvocationContext) -> bool:
        return self._only is None or self._only == agent_name(invocation)

    def _no_reply(self, hook: str, invocation: InvocationContext, error: Exception) -> LlmResponse:
        return replies.substitute(self.post, invocation, self.post.refuse(hook, invocation, error_reason(error)))

    def _no_result(self, hook: str, tool: BaseTool, args: _Arguments, context: Context, error: Exception) -> Any:
        call = {"tool": tool.name, "args": args, "call_id": tool_calls.call_id_of(context)}
        context.actions.set_model_response = None
        refusal = self.post.refuse(hook, context._invocation_context, error_reason(error), **call)
        return tool_calls.CallNotes.of(context).substitute(tool, refusal)

    def _seat(self, invocation: InvocationContext) -> bool:
        just_seated = order.seat(invocation, self)
        if just_seated and not self.post.sees_events and not _EVENT_HOOKS.isdisjoint(self.post.guard.index.hooks):
            outgoing.watch_queue(invocation, self.name, partial(self._judge_event, invocation))
        return just_seated

    async def _judge_event(self, invocation: InvocationContext, event: Event) -> None:
        post, hooks = self.post, self.post.guard.index.hooks
        try:
            if "after_tool" in hooks and post.run(invocation).last_event is not event:
                post.run(invocation).last_event = event  # the callbacks of several agents may be watching
                await outgoing.judge_yielded(post, invocation, event)
                if post.sees_events:
                    await side_calls.judge_results(post, invocation, event)
        except Exception as error:
            refusal = post.refuse("after_tool", invocation, error_reason(error))
            side_calls.withhold_results(event, refusal)
            outgoing.withhold(event, refusal)
        try:
            if "after_agent" in hooks and self._only in (None, event.author):
                await outgoing.judge_event(post, invocation, event)
        except Exception as error:
            outgoing.withhold(event, post.refuse("after_agent", invocation, error_reason(error)))

    async def _start(self, invocation: InvocationContext, of_agent: bool) -> types.Content | None:
        if not self.covers(invocation):
            return None
        try:
            self._seat(invocation)
            if of_agent:
                view_agent(invocation, self.post.guard)
            if "before_model" in self.post.guard.index.hooks:
                keep_placeholder(invocation)
            refusal = await user_messages.refusal_of_run(self.post, invocation)
        except Exception as error:
            refusal = self.post.refuse("before_agent", invocation, error_reason(error))
        return None if refusal is None else spoken(refusal)

    async def before_agent_callback(self, *, callback_context: Context, agent: Any = None) -> types.Content | None:
        invocation = callback_context._invocation_context
        refusal = await self._start(invocation, of_agent=True)
        if refusal is None or is_live(invocation) or replies.fits_output_schema(invocation, text_of(refusal)):
            return refusal
        return None  # `before_model` can refuse in a form that an output schema allows

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> LlmResponse | None:
        invocation, post = callback_context._invocation_context, self.post
        if not self.covers(invocation):
            return None

        async def check() -> LlmResponse | None:
            try:
                return await judge_request(post, callback_context, llm_request)
            except Exception as error:
                return self._no_reply("before_model", invocation, error)

        try:
            just_seated = self._seat(invocation)
            if getattr(invocation.agent, "output_schema", None) and (refusal := post.run(invocation).refusal):
                return replies.substitute(post, invocation, refusal)
            meet(post, invocation, llm_request.tools_dict.values())
            hooks = post.guard.index.hooks
            if "after_model" in hooks:
                post.run(invocation).models[agent_name(invocation)] = llm_request.model
            if "before_model" not in hooks or is_live(invocation):
                return None
            reply: LlmResponse | None = await order.last("before_model", callback_context, check, just_seated)
        except Exception as error:
            return self._no_reply("before_model", invocation, error)
        return reply

    async def review_supplied(self, context: Context, reply: LlmResponse) -> LlmResponse:
        invocation, post = context._invocation_context, self.post
        if isinstance(reply, replies.Substitute) or not self.covers(invocation) or is_live(invocation):
            return reply
        try:
            reply = await replies.judge_reply(post, context, reply, supplied=True)
            starts_calls = not isinstance(reply, replies.Substitute) and side_calls.may_follow(invocation)
            return await side_calls.judge_calls(post, context, reply) if starts_calls else reply
        except Exception as error:
            return self._no_reply("after_model", invocation, error)

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> LlmResponse | None:
        invocation, post, reply = callback_context._invocation_context, self.post, llm_response
        has_rules = not _REPLY_HOOKS.isdisjoint(post.guard.index.hooks)
        if not has_rules and not side_calls.may_follow(invocation):
            return None
        if isinstance(reply, replies.Substitute) or post.key in vars(callback_context) or not self.covers(invocation):
            return None
        vars(callback_context)[post.key] = True  # passing a reply on comes back through here
        try:
            if has_rules and not is_live(invocation):
                reply = await replies.judge_reply(post, callback_context, reply)
            starts_calls = not reply.partial and side_calls.may_follow(invocation)
        except Exception as error:
            reply, starts_calls = self._no_reply("after_model", invocation, error), False
        if reply is llm_response and not starts_calls:
            return None
        reply = await order.pass_on_reply(callback_context, reply)
        try:
            return await side_calls.judge_calls(post, callback_context, reply) if starts_calls else reply
        except Exception as error:
            return self._no_reply("after_model", invocation, error)

    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: BaseException
    ) -> LlmResponse | None:
        invocation, post = callback_context._invocation_context, self.post
        has_rules = "on_model_error" in post.guard.index.hooks
        if not has_rules or not isinstance(error, Exception) or not self.covers(invocation):
            return None
        try:
            decision = await post.guard.aio.on_model_error(error, **await post.caller(invocation, callback_context))
            return None if decision.response is None else replies.substitute(post, invocation, decision.response)
        except Exception as failure:
            return self._no_reply("on_model_error", invocation, failure)

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: _Arguments, tool_context: Context) -> Any:
        invocation = tool_context._invocation_context
        if not self.covers(invocation):
            return None

        async def check() -> Any:
            try:
                return await tool_calls.before(self.post, tool, tool_args, tool_context)
            except Exception as error:
                return self._no_result("before_tool", tool, tool_args, tool_context, error)

        try:
            tool_calls.CallNotes.of(tool_context)  # takes our answers out of the slot before another hook reads it
            return await order.last("before_tool", tool_context, check, self._seat(invocation))
        except Exception as error:
            return self._no_result("before_tool", tool, tool_args, tool_context, error)

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: _Arguments, tool_context: Context, result: Any
    ) -> Any:
        if not self.covers(tool_context._invocation_context):
            return None
        try:
            answer = await tool_calls.after(self.post, tool, tool_args, tool_context, result)
        except Exception as error:
            answer = self._no_result("after_tool", tool, tool_args, tool_context, error)
        return None if answer is None else await order.pass_on_result(tool, tool_args, tool_context, answer)

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: _Arguments, tool_context: Context, error: BaseException
    ) -> Any:
        if not self.covers(tool_context._invocation_context):
            return None
        try:
            return await tool_calls.failed(self.post, tool, tool_context, error)
        except Exception as failure:
            return self._no_result("on_tool_error", tool, tool_args, tool_context, failure)


class GuardPlugin(_Hooks):
    """Guards every agent of an app: `App(name=..., root_agent=..., plugins=[GuardPlugin(guard)])`.

    `context` is a mapping, or a function (sync or async) of ADK's `ReadonlyContext` that gives one; it is merged over
    `user.id` and `agent`. With an `approver`, questions go to it and not to the client.
    """

    def __init__(
        self, guard: Guard, context: ContextOption = None, *, approver: Approver | None = None, name: str = "guardrails"
    ) -> None:
        super().__init__(Post(guard, context, approver, sees_events=True), name)

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> types.Content | None:
        invocation, post = invocation_context, self.post
        if user_messages.HOOKS.isdisjoint(post.guard.index.hooks) or post.run(invocation).nested or is_live(invocation):
            return None
        plugins = invocation.plugin_manager.plugins
        message = None
        for plugin in plugins[plugins.index(self) + 1 :]:
            message = await plugin.on_user_message_callback(invocation_context=invocation, user_message=user_message)
            if message is not None:
                break
        amendment = await user_messages.judge_message(post, invocation, message or user_message)
        if amendment or plugins[-1] is not self:  # the later plugins have had their turn
            return user_messages.amended(message or user_message, amendment)
        return None

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> types.Content | None:
        return await self._start(invocation_context, of_agent=False)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if not _EVENT_HOOKS.isdisjoint(self.post.guard.index.hooks):
            await self._judge_event(invocation_context, event)


_CALLBACK_PARAMETERS = {
    f"{hook}_callback": names for hook, names in CALLBACK_PARAMETERS.items() if hook != "after_agent"
}
_PLUGIN_NAMES = {"args": "tool_args", "tool_response": "result"}


def callbacks(
    guard: Guard, context: ContextOption = None, *, approver: Approver | None = None
) -> dict[str, Callable[..., Any]]:
    """Guards one agent: `LlmAgent(name=..., model=..., **callbacks(guard))`. The options are `GuardPlugin`'s."""
    post = Post(guard, context, approver, sees_events=False)
    return {name: _callback(post, name) for name in _CALLBACK_PARAMETERS}


def _callback(post: Post, name: str) -> Callable[..., Any]:
    """The first callback of a run seats a plugin for its agent, and ADK calls that from then on."""

    async def callback(*positional: Any, **given: Any) -> Any:
        given.update(zip(_CALLBACK_PARAMETERS[name], positional, strict=False))
        invocation = (given.get("tool_context") or given["callback_context"])._invocation_context
        for each in invocation.plugin_manager.plugins:
            if isinstance(each, _Hooks) and each.post.guard is post.guard and each.covers(invocation):
                return None
        agent = agent_name(invocation)
        method = getattr(_Hooks(post, f"{post.key}-{agent}", only=agent), name)
        return await method(**{_PLUGIN_NAMES.get(key, key): value for key, value in given.items()})

    # ADK reads the signature at every call, which is far quicker when it is ready-made.
    vars(callback).update(guardrails_guard=post.guard, __signature__=inspect.signature(callback))
    return callback

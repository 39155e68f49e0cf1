"""The two ways to install a guard. Both run the hooks of one plugin, in which a failure of ours becomes a refusal."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from google.adk.events import Event
from google.adk.models import LlmRequest, LlmResponse
from google.adk.tools import BaseTool
from google.genai import types

from guardrails import Guard
from guardrails.host import Approver, ContextOption

from ..callback_parameters import CALLBACK_PARAMETERS
from . import events, history, hook_order, model_hooks, streams, tool_hooks, user_input
from ._compat import Context, InvocationContext, check_adk, invocation_of, watch_queue
from .binding import AdkBinding, agent_name, is_live
from .contents import text_content, text_of
from .model_hooks import Substitute, substitute

_Arguments = dict[str, Any]
_REPLY_HOOKS = frozenset({"after_model", "after_agent"})
_EVENT_HOOKS = frozenset({"after_tool", "after_agent"})


class _GuardHooks(hook_order.FrontPlugin):
    """With `only`, it guards just the agent of that name."""

    def __init__(self, binding: AdkBinding, name: str, only: str | None = None) -> None:
        super().__init__(name)
        self.binding = binding
        self._only = only

    def covers(self, invocation: InvocationContext) -> bool:
        return self._only is None or self._only == agent_name(invocation)

    async def _model_step(self, hook: str, context: Context, step: Callable[..., Awaitable[Any]], *given: Any) -> Any:
        """Run `step`, unless this agent is not ours. ADK would end the run on an exception, so that is a refusal."""
        invocation, binding = invocation_of(context), self.binding
        try:
            return await step(binding, context, *given) if self.covers(invocation) else None
        except Exception as error:
            return substitute(binding, invocation, binding.refusal(hook, invocation, error))

    async def _tool_step(self, hook: str, step: Any, tool: BaseTool, args: Any, context: Context, *given: Any) -> Any:
        invocation = invocation_of(context)
        try:
            return await step(self.binding, tool, args, context, *given) if self.covers(invocation) else None
        except Exception as error:
            context.actions.set_model_response = None
            refusal = self.binding.refusal(hook, invocation, error, tool.name, args, tool_hooks.call_id_of(context))
            return tool_hooks.CallNotes.of(context).substitute(tool, refusal)

    def _install(self, invocation: InvocationContext) -> bool:
        is_new = hook_order.install(invocation, self)
        if is_new and not self.binding.sees_events and not _EVENT_HOOKS.isdisjoint(self.binding.hooks):
            watch_queue(invocation, self.name, partial(self._judge_event, invocation))
        return is_new

    async def _judge_event(self, invocation: InvocationContext, event: Event) -> None:
        for hook, judge in ("after_tool", events.judge_results), ("after_agent", events.judge_answers):
            try:
                if self.binding.has_rules(hook) and (hook == "after_tool" or self._only in (None, event.author)):
                    await judge(self.binding, invocation, event)
            except Exception as error:
                events.withhold(event, self.binding.refusal(hook, invocation, error))

    async def _start(self, invocation: InvocationContext, of_agent: bool) -> types.Content | None:
        if not self.covers(invocation):
            return None
        try:
            self._install(invocation)
            if of_agent:
                hook_order.view_agent(invocation, self.binding.guard)
            if self.binding.has_rules("before_model"):
                model_hooks.keep_placeholder(invocation)
            refusal = await user_input.refusal_of_run(self.binding, invocation)
        except Exception as error:
            refusal = self.binding.refusal("before_agent", invocation, error)
        return None if refusal is None else text_content(refusal)

    async def before_agent_callback(self, *, callback_context: Context, agent: Any = None) -> types.Content | None:
        invocation = invocation_of(callback_context)
        refusal = await self._start(invocation, of_agent=True)
        if refusal is None or is_live(invocation) or model_hooks.fits_output_schema(invocation, text_of(refusal)):
            return refusal
        return None  # `before_model` can refuse in a form that an output schema allows

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> Any:
        return await self._model_step("before_model", callback_context, self._before_model, llm_request)

    async def _before_model(self, binding: AdkBinding, context: Context, request: LlmRequest) -> Any:
        invocation = invocation_of(context)
        is_new, run = self._install(invocation), binding.run(invocation)
        if run.refusal and getattr(invocation.agent, "output_schema", None):
            return substitute(binding, invocation, run.refusal)
        binding.register(invocation, request.tools_dict.values())
        run.models[agent_name(invocation)] = request.model
        if run.streams:
            streams.take(binding, invocation)  # left by a reply that broke off
        if not binding.has_rules("before_model") or is_live(invocation):
            return None
        check = partial(self._model_step, "before_model", context, model_hooks.judge_request, request)
        return await hook_order.run_last("before_model", context, check, is_new)

    async def review_supplied(self, context: Context, reply: LlmResponse) -> LlmResponse:
        if not isinstance(reply, Substitute) and not is_live(invocation_of(context)):
            reply = await self._model_step("after_model", context, model_hooks.judge_reply, reply, True) or reply
            reply = await self._model_step("after_model", context, model_hooks.judge_calls, reply) or reply
        return reply

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> Any:
        context, invocation, reply = callback_context, invocation_of(callback_context), llm_response
        if not self.covers(invocation):
            return None
        history.mark(self.binding, invocation, reply)
        has_rules = not _REPLY_HOOKS.isdisjoint(self.binding.hooks)
        starts_calls = model_hooks.may_start_calls(invocation)
        if not (has_rules or starts_calls):
            return None
        if isinstance(reply, Substitute) or self.binding.key in vars(context):
            return None
        vars(context)[self.binding.key] = True  # passing a reply on comes back through here
        if has_rules and not is_live(invocation):
            reply = await self._model_step("after_model", context, model_hooks.judge_reply, reply)
        if reply is llm_response and (reply.partial or not starts_calls):
            return None
        reply = await hook_order.pass_on_reply(context, reply)
        return await self._model_step("after_model", context, model_hooks.judge_calls, reply) or reply

    async def on_model_error_callback(self, *, callback_context: Context, llm_request: LlmRequest, error: Any) -> Any:
        return await self._model_step("on_model_error", callback_context, model_hooks.judge_error, error)

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: _Arguments, tool_context: Context) -> Any:
        return await self._tool_step("before_tool", self._before_tool, tool, tool_args, tool_context)

    async def _before_tool(self, _: AdkBinding, tool: BaseTool, args: _Arguments, context: Context) -> Any:
        tool_hooks.CallNotes.of(context)  # takes our answers out of the slot before another hook reads it
        check = partial(self._tool_step, "before_tool", tool_hooks.before, tool, args, context)
        return await hook_order.run_last("before_tool", context, check, self._install(invocation_of(context)))

    async def after_tool_callback(self, *, tool: BaseTool, tool_args: Any, tool_context: Context, result: Any) -> Any:
        answer = await self._tool_step("after_tool", tool_hooks.after, tool, tool_args, tool_context, result)
        return None if answer is None else await hook_order.pass_on_result(tool, tool_args, tool_context, answer)

    async def on_tool_error_callback(self, *, tool: BaseTool, tool_args: Any, tool_context: Context, error: Any) -> Any:
        return await self._tool_step("on_tool_error", tool_hooks.failed, tool, tool_args, tool_context, error)


class GuardPlugin(_GuardHooks):
    """Guards every agent of an app: `App(name=..., root_agent=..., plugins=[GuardPlugin(guard)])`.

    `context` is a mapping, or a function (sync or async) of ADK's `ReadonlyContext` that gives one; it is merged over
    `user.id` and `agent`. With an `approver`, questions go to it and not to the client.
    """

    def __init__(
        self, guard: Guard, context: ContextOption = None, *, approver: Approver | None = None, name: str = "guardrails"
    ) -> None:
        super().__init__(AdkBinding(guard, context, approver, sees_events=True), name)
        check_adk(GuardPlugin, callbacks)

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> types.Content | None:
        invocation, binding = invocation_context, self.binding
        if user_input.HOOKS.isdisjoint(binding.hooks) or binding.run(invocation).nested or is_live(invocation):
            return None
        plugins = invocation.plugin_manager.plugins
        message = None
        for plugin in plugins[plugins.index(self) + 1 :]:
            message = await plugin.on_user_message_callback(invocation_context=invocation, user_message=user_message)
            if message is not None:
                break
        amendment = await user_input.judge_message(binding, invocation, message or user_message)
        if amendment or plugins[-1] is not self:  # the later plugins have had their turn
            return user_input.amended(message or user_message, amendment)
        return None

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> types.Content | None:
        return await self._start(invocation_context, of_agent=False)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if not _EVENT_HOOKS.isdisjoint(self.binding.hooks):
            await self._judge_event(invocation_context, event)


_CALLBACK_PARAMETERS = {
    f"{hook}_callback": names for hook, names in CALLBACK_PARAMETERS.items() if hook != "after_agent"
}
_PLUGIN_NAMES = {"args": "tool_args", "tool_response": "result"}


def callbacks(
    guard: Guard, context: ContextOption = None, *, approver: Approver | None = None
) -> dict[str, Callable[..., Any]]:
    """Guards one agent: `LlmAgent(name=..., model=..., **callbacks(guard))`. The options are `GuardPlugin`'s."""
    binding = AdkBinding(guard, context, approver, sees_events=False)
    check_adk(GuardPlugin, callbacks)
    return {name: _callback(binding, name) for name in _CALLBACK_PARAMETERS}


def _callback(binding: AdkBinding, name: str) -> Callable[..., Any]:
    """The first callback of a run installs a plugin for its agent, and ADK calls that from then on."""

    async def callback(*positional: Any, **given: Any) -> Any:
        given.update(zip(_CALLBACK_PARAMETERS[name], positional, strict=False))
        invocation = invocation_of(given.get("tool_context") or given["callback_context"])
        for each in invocation.plugin_manager.plugins:
            if isinstance(each, _GuardHooks) and each.binding.guard is binding.guard and each.covers(invocation):
                return None
        agent = agent_name(invocation)
        method = getattr(_GuardHooks(binding, f"{binding.key}-{agent}", only=agent), name)
        return await method(**{_PLUGIN_NAMES.get(key, key): value for key, value in given.items()})

    # ADK reads the signature at every call, which is far quicker when it is ready-made.
    vars(callback).update(guardrails_guard=binding.guard, __signature__=inspect.signature(callback))
    return callback

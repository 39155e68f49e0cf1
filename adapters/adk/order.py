"""Keeps the guard next to the tool and the model: last to see a request, and first to see what comes back.

ADK runs plugins and then an agent's callbacks, in the same order both ways, and the first to answer ends the chain.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.plugins import BasePlugin, PluginManager
from google.adk.utils._callback_pipeline import _run_callbacks

Check = Callable[[], Awaitable[Any]]
_DEFERRED = "_guardrails_deferred"


class FrontPlugin(BasePlugin):
    """A plugin that `seat` puts ahead of the others."""

    async def review_supplied(self, context: Context, reply: Any) -> Any:
        """What to go on with, when another hook has given `reply` in place of the model's."""
        return reply


class _Manager(PluginManager):
    """The plugins of one run."""

    async def run_before_model_callback(self, *, callback_context: Context, llm_request: Any) -> Any:
        reply = await super().run_before_model_callback(callback_context=callback_context, llm_request=llm_request)
        return reply and await review_supplied(callback_context, reply)


async def review_supplied(context: Context, reply: Any) -> Any:
    """ADK skips every later hook for such a reply. It may come from a cache, so the rules still have to allow it."""
    for rear in list(vars(context).get(_DEFERRED, ())):
        if (refusal := await _run_deferred(rear, context)) is not None:
            return refusal
    for plugin in context._invocation_context.plugin_manager.plugins:
        if isinstance(plugin, FrontPlugin):
            reply = await plugin.review_supplied(context, reply)
    return reply


class RearCallback:
    """Ends an agent's list of callbacks. It does nothing unless a check was left for it."""

    async def __call__(self, callback_context: Any = None, tool_context: Any = None, **_: Any) -> Any:
        return await _run_deferred(id(self), callback_context or tool_context)


class _RearPlugin(BasePlugin):
    async def before_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Context) -> Any:
        return await _run_deferred(id(self), tool_context)

    async def before_model_callback(self, *, callback_context: Context, llm_request: Any) -> Any:
        return await _run_deferred(id(self), callback_context)


async def _run_deferred(rear: int, context: Context) -> Any:
    for check in vars(context).get(_DEFERRED, {}).pop(rear, ()):
        if (answer := await check()) is not None:
            return answer
    return None


def seat(invocation: InvocationContext, plugin: FrontPlugin) -> bool:
    """Put guards first and a rear plugin last, for this run only. True if that took a change."""
    manager = invocation.plugin_manager
    plugins = manager.plugins
    if plugin in plugins and (len(plugins) == 1 or (type(manager) is _Manager and _is_arranged(plugins))):
        return False
    front: list[BasePlugin] = [each for each in dict.fromkeys([*plugins, plugin]) if isinstance(each, FrontPlugin)]
    others = [each for each in plugins if not isinstance(each, FrontPlugin | _RearPlugin)]
    invocation.plugin_manager = _Manager()
    vars(invocation.plugin_manager).update(vars(manager))
    invocation.plugin_manager.plugins = [*front, *others, _RearPlugin("guardrails-rear")] if others else front
    return True


def _is_arranged(plugins: list[BasePlugin]) -> bool:
    if type(plugins[-1]) is _RearPlugin:
        return isinstance(plugins[0], FrontPlugin)
    return all(isinstance(each, FrontPlugin) for each in plugins)


async def last(hook: str, context: Context, check: Check, just_seated: bool) -> Any:
    """Run `check` once every other plugin and callback at this hook has let the request through."""
    rear: object = _rear_callback(hook, context)
    final = context._invocation_context.plugin_manager.plugins[-1]
    if rear is None and not just_seated and type(final) is _RearPlugin:
        rear = final
    if rear is None:
        return await check()
    vars(context).setdefault(_DEFERRED, {}).setdefault(id(rear), []).append(check)
    return None


def _rear_callback(hook: str, context: Context) -> RearCallback | None:
    chain = _callbacks(hook, context)
    if not chain or (len(chain) == 1 and guard_of(chain[0])):
        return None
    if not isinstance(chain[-1], RearCallback):
        # The agent has no view, as when it was given just one of our callbacks. ADK may be part-way through this list.
        chain.append(RearCallback())
        setattr(context._invocation_context.agent, f"{hook}_callback", chain)
    rear = _callbacks(hook, context)[-1]
    return rear if isinstance(rear, RearCallback) else None


def _callbacks(hook: str, context: Context) -> list[Any]:
    agent = context._invocation_context.agent
    return [] if is_node(context) else getattr(agent, f"canonical_{hook}_callbacks", [])


def guard_of(callback: Any) -> Any:
    """The guard behind one of the functions that `callbacks` gave, or `None`."""
    return getattr(callback, "guardrails_guard", None)


def is_node(context: Context) -> bool:
    """Whether a tool is running as a node of a workflow, where there is no model and no agent's callbacks."""
    return context._node is not None


async def pass_on_result(tool: Any, args: Any, context: Context, result: Any) -> Any:
    """Show the others the judged result, which our answer would otherwise keep from them."""
    plugins = context._invocation_context.plugin_manager
    answer = await plugins.run_after_tool_callback(tool=tool, tool_args=args, tool_context=context, result=result)
    if answer is None:
        given = {"tool": tool, "args": args, "tool_context": context, "tool_response": result}
        answer = await _run_callbacks(_callbacks("after_tool", context), lambda each: each is not None, **given)
    return result if answer is None else answer


async def pass_on_reply(context: Context, reply: Any) -> Any:
    """The same, for the model's reply."""
    given = {"callback_context": context, "llm_response": reply}
    answer = await context._invocation_context.plugin_manager.run_after_model_callback(**given)
    return answer or await _run_callbacks(_callbacks("after_model", context), bool, **given) or reply

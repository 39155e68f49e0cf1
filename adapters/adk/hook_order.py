"""Keeps the guard next to the tool and the model: last to see a request, and first to see what comes back.

ADK runs plugins and then an agent's callbacks, in the same order both ways, and the first to answer ends the chain.
"""

import copy
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from google.adk.agents.llm_agent import LlmAgent
from google.adk.plugins import BasePlugin, PluginManager
from google.adk.tools import FunctionTool

from guardrails.host import undecorated

from ._compat import Context, InvocationContext, invocation_of, is_node, run_callbacks

Check = Callable[[], Awaitable[Any]]
_DEFERRED = "_guardrails_deferred"
_SHARED = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


class FrontPlugin(BasePlugin):
    """A plugin that `install` puts ahead of the others."""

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
    for plugin in invocation_of(context).plugin_manager.plugins:
        if isinstance(plugin, FrontPlugin):
            reply = await plugin.review_supplied(context, reply)
    return reply


class RearCallback:
    """Ends an agent's list of callbacks. It does nothing unless a check was left for it."""

    async def __call__(self, callback_context: Any = None, tool_context: Any = None, **_: Any) -> Any:
        return await _run_deferred(id(self), callback_context or tool_context)


_REAR = RearCallback()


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


def install(invocation: InvocationContext, plugin: FrontPlugin) -> bool:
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


async def run_last(hook: str, context: Context, check: Check, just_installed: bool) -> Any:
    """Run `check` once every other plugin and callback at this hook has let the request through."""
    rear: object = _rear_callback(hook, context)
    final = invocation_of(context).plugin_manager.plugins[-1]
    if rear is None and not just_installed and type(final) is _RearPlugin:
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
        setattr(invocation_of(context).agent, f"{hook}_callback", chain)
    rear = _callbacks(hook, context)[-1]
    return rear if isinstance(rear, RearCallback) else None


def _callbacks(hook: str, context: Context) -> list[Any]:
    agent = invocation_of(context).agent
    return [] if is_node(context) else getattr(agent, f"canonical_{hook}_callbacks", [])


def guard_of(callback: Any) -> Any:
    """The guard behind one of the functions that `callbacks` gave, or `None`."""
    return getattr(callback, "guardrails_guard", None)


async def pass_on_result(tool: Any, args: Any, context: Context, result: Any) -> Any:
    """Pass the judged result to the other plugins and callbacks. ADK would skip them, since we gave an answer."""
    plugins = invocation_of(context).plugin_manager
    answer = await plugins.run_after_tool_callback(tool=tool, tool_args=args, tool_context=context, result=result)
    if answer is None:
        given = {"tool": tool, "args": args, "tool_context": context, "tool_response": result}
        answer = await run_callbacks(_callbacks("after_tool", context), lambda each: each is not None, **given)
    return result if answer is None else answer


async def pass_on_reply(context: Context, reply: Any) -> Any:
    """The same, for the model's reply."""
    given = {"callback_context": context, "llm_response": reply}
    answer = await invocation_of(context).plugin_manager.run_after_model_callback(**given)
    return answer or await run_callbacks(_callbacks("after_model", context), bool, **given) or reply


def view_agent(invocation: InvocationContext, guard: Any) -> None:
    """Replace the invocation's agent with a view, if it has other callbacks or a tool with our `@guard.tool`.

    A view shares the agent's fields, where a copy would lose what a `before_agent` callback sets on the agent.
    """
    agent = invocation.agent
    if not isinstance(agent, LlmAgent):
        return
    chains = (*agent.canonical_before_model_callbacks, *agent.canonical_before_tool_callbacks)
    if all(map(guard_of, chains)) and all(_bare(tool, guard) is tool for tool in agent.tools):
        return
    view = object.__new__(_view_class(getattr(type(agent), "_viewed_class", type(agent))))
    for name in _SHARED:
        object.__setattr__(view, name, getattr(agent, name))
    object.__setattr__(view, "_guards", (*getattr(agent, "_guards", ()), guard))
    invocation.agent = view


@lru_cache(maxsize=256)
def _view_class(base: Any) -> Any:
    def before_model(view: Any) -> list[Any]:
        return [*map(_reviewed, base.canonical_before_model_callbacks.fget(view)), _REAR]

    def before_tool(view: Any) -> list[Any]:
        return [*base.canonical_before_tool_callbacks.fget(view), _REAR]

    made = type(base)(base.__name__, (base,), {"__module__": base.__module__, "__slots__": ("_guards",)})
    # Afterwards, so that pydantic does not take them for fields.
    made._viewed_class = base
    made.canonical_before_model_callbacks = property(before_model)
    made.canonical_before_tool_callbacks = property(before_tool)
    made.tools = property(_tools)
    return made


def _reviewed(callback: Callable[..., Any]) -> Callable[..., Any]:
    async def reviewed(callback_context: Any, llm_request: Any) -> Any:
        reply = await run_callbacks([callback], bool, callback_context=callback_context, llm_request=llm_request)
        return reply and await review_supplied(callback_context, reply)

    return callback if guard_of(callback) else reviewed


def _tools(view: Any) -> list[Any]:
    tools: list[Any] = vars(view)["tools"]
    for guard in getattr(view, "_guards", ()):
        if any(_bare(tool, guard) is not tool for tool in tools):
            tools = [_bare(tool, guard) for tool in tools]
    return tools


def _bare(tool: Any, guard: Any) -> Any:
    """The tool without this guard's decorator, which would judge and count each call again."""
    if not isinstance(tool, FunctionTool):
        return undecorated(tool, guard)
    if (function := undecorated(tool.func, guard)) is not tool.func:
        tool = copy.copy(tool)
        tool.func = function
    return tool

"""The eight callbacks, with the parameter names that Google ADK gives them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from guardrails.host import maybe_await

from ..callback_parameters import CALLBACK_PARAMETERS
from .errors import AgentError

Callback: TypeAlias = Callable[..., Any]
CallbackOption: TypeAlias = Callback | Sequence[Callback] | None


@dataclass(frozen=True)
class CallbackContext:
    agent_name: str
    session: str
    context: Mapping[str, Any]
    """What the application vouches for."""
    state: dict[str, Any]
    """The application's own, kept with the conversation. Rules do not read it."""
    query: str
    answer: str | None
    """Set for `after_agent_callback`."""


@dataclass(frozen=True)
class ToolContext(CallbackContext):
    function_call_id: str


class Callbacks:
    """Each is called by keyword, or by position if its parameters have other names."""

    def __init__(self, **options: CallbackOption) -> None:
        self._chains = {
            hook: [(each, _takes_keywords(hook, each)) for each in as_list(option)] for hook, option in options.items()
        }

    def has(self, hook: str) -> bool:
        return bool(self._chains[hook])

    async def first_answer(self, hook: str, *arguments: Any) -> Any:
        """Call them in order, until one returns something other than `None`."""
        for callback, by_keyword in self._chains[hook]:
            named = dict(zip(CALLBACK_PARAMETERS[hook], arguments, strict=True))
            if (value := await maybe_await(callback(**named) if by_keyword else callback(*arguments))) is not None:
                return value
        return None


def as_list(option: Any) -> list[Any]:
    if option is None:
        return []
    return list(option) if isinstance(option, list | tuple) else [option]


def accepts(function: Any, /, *positional: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*positional, **keywords)
    except (TypeError, ValueError):
        return False
    return True


def _takes_keywords(hook: str, callback: Any) -> bool:
    names = CALLBACK_PARAMETERS[hook]
    if accepts(callback, **dict.fromkeys(names)):
        return True
    if accepts(callback, *names):
        return False
    raise AgentError(f"`{hook}_callback` must be a function of `({', '.join(names)})`, or a list of such functions")

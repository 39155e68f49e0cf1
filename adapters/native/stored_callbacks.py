"""Step callbacks that are kept under an id, so that configuration can name them."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from guardrails import ToolSchema
from guardrails.host import ArgumentError, suggest

from .callbacks import Callback, accepts, as_list
from .errors import AgentError
from .user_context import add_user_context

STEP_LISTS = ("on_call_step_start", "on_call_step_end", "on_step_start", "on_step_end")
StepEntry: TypeAlias = Callback | str | Mapping[str, Any]
"""A function, the id of a stored callback, or `{"id": …, "config": {…}}`."""
StepOption: TypeAlias = StepEntry | Sequence[StepEntry] | None


class StoredCallback(NamedTuple):
    id: str
    description: str
    lists: tuple[str, ...]
    """Where it may be used."""
    config: ToolSchema
    """`config.parameters` is the JSON Schema of its configuration."""
    function: Callback


_stored: dict[str, StoredCallback] = {}


def register_callback(
    function: Callback,
    *,
    id: str | None = None,
    description: str | None = None,
    lists: Collection[str] = STEP_LISTS,
    replace: bool = False,
) -> Callback:
    """Store `function(agent, step, **config)` for this process, by default under its name and with its docstring."""
    id = id or function.__name__
    if id in _stored and _stored[id].function is not function and not replace:
        raise AgentError(f"there is already a stored callback `{id}`; pass `replace=True` if that is meant")
    if not set(lists) <= set(STEP_LISTS):
        raise AgentError(f"`lists` must be a list of names from {', '.join(STEP_LISTS)}")
    given = list(inspect.signature(function).parameters)[:2]
    if len(given) < 2:
        raise AgentError(f"the stored callback `{id}` must be a function of `(agent, step)` and its configuration")
    config = ToolSchema.of_function(function, id, skip=given)
    _stored[id] = StoredCallback(id, description or config.description, tuple(lists), config, function)
    return function


def stored_callbacks() -> dict[str, StoredCallback]:
    """Every stored callback, by id."""
    return dict(sorted(_stored.items()))


def step_functions(name: str, option: StepOption) -> list[Callback]:
    """The entries of the list `name`, as functions of `(agent, step)`."""
    return [_function(name, entry) for entry in as_list(option)]


def _function(name: str, entry: Any) -> Callback:
    if callable(entry) and accepts(entry, "agent", "step"):
        function: Callback = entry
        return function
    if isinstance(entry, str):
        return _configured(name, entry, {})
    if isinstance(entry, Mapping) and isinstance(entry.get("id"), str) and entry.keys() <= {"id", "config"}:
        return _configured(name, entry["id"], entry.get("config") or {})
    raise AgentError(
        f"an entry of `{name}` is a function of `(agent, step)`, a stored callback's id, or a map of `id` and `config`"
    )


def _configured(name: str, id: str, config: Any) -> Callback:
    stored = _stored.get(id)
    if stored is None:
        advice = suggest(id, _stored) or f"the ids are {', '.join(stored_callbacks())}"
        raise AgentError(f"there is no stored callback `{id}`; {advice}")
    if name not in stored.lists:
        raise AgentError(f"`{id}` belongs in `{'` or `'.join(stored.lists)}`, not in `{name}`")
    if not isinstance(config, Mapping):
        raise AgentError(f"the `config` of `{id}` must be a map")
    try:
        return partial(stored.function, **stored.config.convert(dict(config)))
    except ArgumentError as error:
        known = ", ".join(stored.config.parameters["properties"]) or "nothing"
        complaint = str(error).replace("the tool has no such argument", "there is no such setting")
        raise AgentError(f"the `config` of `{id}` does not fit: {complaint} (it takes {known})") from None


register_callback(add_user_context, lists=["on_call_step_start"])

"""`@guard.tool`."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from guardrails.engine.flow import Approver, ToolCall
from guardrails.engine.hooks import Context, Hooks
from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema

if TYPE_CHECKING:
    from guardrails.engine.guard import Guard

caller: ContextVar[tuple[Any, Context]] = ContextVar("guardrails_caller", default=(None, None))
"""The session and context of `guard.session`, or of the host whose tool is running."""


@contextmanager
def calling_as(session: Any, context: Context) -> Iterator[None]:
    token = caller.set((session, context))
    try:
        yield
    finally:
        caller.reset(token)


class Binding:
    """Translates between a Python call and the map of arguments that rules see."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        is_method = bool(parameters) and parameters[0].name in ("self", "cls")
        self.receivers = [parameters.pop(0).name] if is_method else []
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._only_positional = sum(each.kind is each.POSITIONAL_ONLY for each in parameters)
        self._rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None)

    def named(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        args = dict(zip(self._positional, positional, strict=False))
        if rest := list(positional[len(self._positional) :]):
            if self._rest is None:
                raise TypeError(f"expected at most {len(self._positional)} positional arguments")
            args[self._rest] = rest
        if repeated := args.keys() & keywords.keys():
            raise TypeError(f"got multiple values for argument {repeated.pop()!r}")
        return args | keywords

    def call(self, function: Callable[..., Any], args: dict[str, Any], by_position: int = 0) -> Any:
        """`args` are converted, and so have every parameter. They are passed as the caller passed them."""
        keywords = dict(args)
        rest = keywords.pop(self._rest) if self._rest else ()
        names = self._positional if rest else self._positional[: max(by_position, self._only_positional)]
        return function(*[keywords.pop(name) for name in names], *rest, **keywords)


def guarded(
    guard: "Guard",
    function: Callable[..., Any],
    name: str | None = None,
    approver: Approver | None = None,
    session: Any = None,
    context: Any = None,
) -> Callable[..., Any]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ToolDefinitionError(f"`{function.__name__}` is a generator, so it has no result to judge; return a list")
    binding = Binding(function)
    schema = ToolSchema.of_function(function, name, skip=binding.receivers)
    met = False

    def prepare(hooks: Hooks[Any], positional: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[ToolCall[Any], Any]:
        nonlocal met
        if not met:
            # Not at decoration: a name that seems misspelt may belong to a function further down the file.
            guard.meet_tools(guard.decorated)
            met = True
        given = [value() if callable(value) else value for value in (session, context)]
        who, vouched = [ambient if own is None else own for own, ambient in zip(given, caller.get(), strict=True)]
        count = len(binding.receivers)
        positional = positional or tuple(keywords.pop(name) for name in binding.receivers if name in keywords)
        args = binding.named(positional[count:], keywords)
        call = ToolCall(
            hooks, schema.name, args, session=who, context=vouched, call_id=os.urandom(8).hex(), schema=schema
        )
        return call, functools.partial(
            binding.call, functools.partial(function, *positional[:count]), by_position=len(positional) - count
        )

    def wrapper(*positional: Any, **keywords: Any) -> Any:
        call, execute = prepare(guard, positional, keywords)
        return call.run_sync(execute, approver).value

    async def async_wrapper(*positional: Any, **keywords: Any) -> Any:
        call, execute = prepare(guard.aio, positional, keywords)
        return (await call.run(execute, approver)).value

    guard.decorated.append(schema)
    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
    wrapped = functools.wraps(function)(async_wrapper if is_async else wrapper)
    if all(option is None for option in (name, approver, session, context)):
        # A host with the same guard then calls `function` itself, so that a call is not judged and counted twice.
        vars(wrapped)["guarded_by"] = guard, wrapped, function
    return wrapped

"""`@guard.tool`: plain functions as a host."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from guardrails.engine.core import GuardCore
from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema, underlying_function
from guardrails.host.binding import Approver, GuardBinding
from guardrails.host.concurrency import run_sync
from guardrails.host.foreign_tools import check_order, injected_parameters, is_context
from guardrails.host.tool_call import ToolCall


class CallSignature:
    """Translates between a Python call and the map of arguments that rules see."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        is_method = bool(parameters) and parameters[0].name in ("self", "cls")
        self.receivers = [parameters.pop(0).name] if is_method else []
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._only_positional = sum(each.kind is each.POSITIONAL_ONLY for each in parameters)
        self.unannotated_first = next((each.name for each in parameters[:1] if each.annotation is each.empty), "")
        """Frameworks pass their context there."""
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
        rest = keywords.pop(self._rest, ()) if self._rest else ()
        names = self._positional if rest else self._positional[: max(by_position, self._only_positional)]
        return function(*[keywords.pop(name) for name in names], *rest, **keywords)


class ToolDecorator:
    """One for each guard."""

    def __init__(self) -> None:
        self._unregistered: dict[str, ToolSchema] = {}
        """By name, so that a function that is decorated again for each request is held once."""

    def wrap(
        self,
        guard: GuardCore,
        function: Callable[..., Any],
        name: str | None = None,
        approver: Approver | None = None,
        session: Any = None,
        context: Any = None,
    ) -> Callable[..., Any]:
        check_order(function)
        signature, code, declared = (
            CallSignature(function),
            underlying_function(function),
            injected_parameters(function),
        )

        @functools.cache
        def schema_without(*injected: str) -> ToolSchema:
            return ToolSchema.of_function(function, name, skip=[*signature.receivers, *injected])

        schema = schema_without(*declared)
        outermost = function if inspect.isroutine(function) else code  # a decorator may have collected what it yields
        if inspect.isgeneratorfunction(outermost) or inspect.isasyncgenfunction(outermost):
            raise ToolDefinitionError(f"`{schema.name}` is a generator, so it has no result to judge; return a list")
        binding = GuardBinding(guard, context, approver, any(map(inspect.iscoroutinefunction, (function, code))))

        async def async_wrapper(*positional: Any, **keywords: Any) -> Any:
            # Not at decoration: a name that seems misspelt may belong to a function further down the file.
            if pending := self._unregistered.copy():
                binding.register_tools(pending.values())
                for each in pending:
                    self._unregistered.pop(each, None)
            count = len(signature.receivers)
            positional = positional or tuple(keywords.pop(name) for name in signature.receivers if name in keywords)
            args = signature.named(positional[count:], keywords)
            injected, its_schema = {each: args.pop(each) for each in declared if each in args}, schema
            if (first := signature.unannotated_first) in args and is_context(args[first]):
                injected[first] = args.pop(first)
                its_schema = schema_without(*declared, first)
            caller = await binding.caller({}, session=session() if callable(session) else session, is_agent=False)
            bound = functools.partial(function, *positional[:count]) if count else function
            call = ToolCall(binding, caller, schema.name, args, os.urandom(8).hex(), its_schema)
            return await call.run(lambda judged: signature.call(bound, judged | injected, len(positional) - count))

        def wrapper(*positional: Any, **keywords: Any) -> Any:
            return run_sync(async_wrapper(*positional, **keywords))

        self._unregistered[schema.name] = schema
        wrapped = functools.wraps(function)(async_wrapper if binding.is_async else wrapper)
        if all(option is None for option in (name, approver, session, context)):
            vars(wrapped)["guarded_by"] = guard, wrapped, function
        return wrapped


def undecorated(function: Any, guard: GuardCore | None) -> Any:
    """The function without this guard's `@guard.tool`, with which a host's call would be judged and counted twice."""
    its_guard, wrapper, original = getattr(function, "__dict__", {}).get("guarded_by", (None, None, None))
    return original if guard is not None and its_guard is guard and wrapper is function else function

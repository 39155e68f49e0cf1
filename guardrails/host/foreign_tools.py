"""What `@guard.tool` must know of other frameworks, none of which it imports: their contexts and their decorators."""

import gc
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import CodeType, SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from guardrails.engine.tools.schemas import ToolDefinitionError, underlying_function

_INJECTED = {
    "agents": {"RunContextWrapper"},
    "fastmcp": {"Context"},
    "google": {"ReadonlyContext"},
    "guardrails": {"ToolContext"},
    "langchain_core": {"InjectedToolArg", "RunnableConfig", "BaseRunManager", "_DirectlyInjectedToolArg"},
    "mcp": {"Context"},
    "pydantic_ai": {"RunContext"},
}
"""By package: the classes, with their subclasses, of the parameters that it fills in."""
_INJECTED_BY_NAME = re.compile(r"(\w+\.)*(RunContext|RunContextWrapper|ToolContext|ToolRuntime)\b")
"""For an annotation whose name is imported only for type checkers."""
_TOOL_CLASSES = {
    "agents": {"FunctionTool"},
    "fastmcp": {"Tool"},
    "google": {"BaseTool"},
    "langchain_core": {"BaseTool"},
    "pydantic_ai": {"Tool"},
}
_FUNCTION_FIELDS = ("function", "fn", "func")
_ADVICE = "put `@guard.tool` below the framework's decorator, directly above `def`"


def _is_among(cls: Any, table: dict[str, set[str]]) -> bool:
    bases = getattr(cls, "__mro__", ())
    return any(base.__name__ in table.get(base.__module__.partition(".")[0], ()) for base in bases)


def is_context(value: Any) -> bool:
    return _is_among(type(value), _INJECTED)


def injected_parameters(function: Callable[..., Any]) -> list[str]:
    """Those that a framework fills in, and that the model therefore did not write."""
    namespace = getattr(underlying_function(function), "__globals__", {})
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        annotation = parameter.annotation
        with suppress(Exception):  # `ToolSchema` reports an annotation that cannot be read
            holder = SimpleNamespace(__annotations__={"it": annotation})
            annotation = get_type_hints(holder, namespace, include_extras=True)["it"]
        if _is_injected(annotation) or (name == "tool_context" and annotation is parameter.empty):
            found.append(name)
    return found


def _is_injected(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return bool(_INJECTED_BY_NAME.match(annotation))
    origin = get_origin(annotation)
    if origin is Annotated or getattr(origin, "__name__", "") in ("Union", "UnionType"):
        return any(_is_injected(part) for part in get_args(annotation) if not isinstance(part, str))
    return _is_among(origin or annotation, _INJECTED) or is_context(annotation)


def check_order(function: Any) -> None:
    """Raises `ToolDefinitionError` if a framework's decorator ran first, and so holds the function unguarded."""
    if _is_among(type(function), _TOOL_CLASSES):
        raise ToolDefinitionError(f"`@guard.tool` was given a `{type(function).__name__}`, not a function; {_ADVICE}")
    code = getattr(inspect.unwrap(function), "__code__", None)
    is_defined = getattr(function, "__globals__", {}).get(getattr(function, "__name__", None)) is function
    if code is None or is_defined or not (unchecked := _stacked(code)):
        return
    # A decorator that registers the function and returns it leaves no mark on it, so look for what holds it.
    for holder in gc.get_referrers(function):
        fields = holder if type(holder) is dict else getattr(holder, "__dict__", {})
        if "name" in fields and "description" in fields and any(fields.get(at) is function for at in _FUNCTION_FIELDS):
            raise ToolDefinitionError(f"`{fields['name']}` is already registered as a tool, with no guard; {_ADVICE}")
    unchecked.clear()


@lru_cache(maxsize=1024)
def _stacked(code: CodeType) -> list[CodeType]:
    """Empty for a definition with one decorator, or one that has passed: the search takes a walk of the heap."""
    with suppress(OSError, TypeError):
        head = re.split(r"(?m)^\s*(?:async\s+)?def\b", inspect.getsource(code), maxsplit=1)[0]
        if len(re.findall(r"(?m)^\s*@", head)) < 2:
            return []
    return [code]

"""Standing next to the tool or model, even where other middleware is listed after the guard."""

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from guardrails.errors import GuardrailsError

_FACTORY = "langchain.agents.factory"
_LAST_STEPS = ("execute", "handler")


def is_last(handler: Callable[[Any], Any]) -> bool:
    """Whether `handler` leads to the tool or model with no middleware in between."""
    return getattr(handler, "__module__", None) != _FACTORY or handler.__name__.startswith("_execute_model")


def with_last_step(handler: Any, wrap: Callable[[Any], Any]) -> Any:
    """`handler`, with the step that calls the tool or model replaced by `wrap(step)`.

    LangChain has no hook there. Its handler is a closure over the remaining middleware and that step, so this makes a
    copy with one cell changed. If that ever stops being so, the run ends rather than go on unguarded.
    """
    if is_last(handler):
        return wrap(handler)
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True))
    steps = [name for name in _LAST_STEPS if name in cells]
    if len(steps) != 1 or "inner" not in cells:
        raise GuardrailsError("with this version of LangChain, `GuardMiddleware` must be last in `middleware`")
    cells[steps[0]] = CellType(wrap(cells[steps[0]].cell_contents))
    return FunctionType(handler.__code__, handler.__globals__, closure=tuple(cells.values()))

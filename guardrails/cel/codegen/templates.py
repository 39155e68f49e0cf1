"""Build Python syntax trees from fixed templates.

A template is Python source from this package, with upper-case placeholders ("holes"). Holes are filled only with syntax
trees, so text from a CEL expression is never parsed as Python.
"""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

LOCATION: dict[str, Any] = {"lineno": 1, "col_offset": 0}
_LOAD, _STORE = ast.Load(), ast.Store()
_Filler = Callable[[Mapping[str, Any]], Any]


def load(name: str) -> ast.Name:
    return ast.Name(name, _LOAD, **LOCATION)


def store(name: str) -> ast.Name:
    return ast.Name(name, _STORE, **LOCATION)


def call(function: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.Call(function, list(arguments), [], **LOCATION)


def expression(template: str, **holes: ast.expr) -> ast.expr:
    filled: ast.expr = _filler_for(template, "eval")(holes)
    return filled


def statements(template: str, **holes: ast.expr) -> list[ast.stmt]:
    filled: list[ast.stmt] = _filler_for(template, "exec")(holes)
    return filled


def function(name: str, parameters: list[str], body: list[ast.stmt]) -> ast.stmt:
    (definition,) = ast.parse("def _(): pass").body
    assert isinstance(definition, ast.FunctionDef)
    definition.name, definition.body = name, body
    definition.args.args = [ast.arg(parameter, **LOCATION) for parameter in parameters]
    return definition


@cache
def _filler_for(template: str, mode: str) -> _Filler:
    body = ast.parse(template, mode=mode).body  # type: ignore[attr-defined]
    return _filler(body) or (lambda holes: list(body) if isinstance(body, list) else body)


def _filler(part: Any) -> _Filler | None:
    """Return a function that copies `part` and fills its holes, or `None` if it has no holes and can be shared."""
    if isinstance(part, ast.Name) and part.id.isupper():
        hole = part.id
        if isinstance(part.ctx, ast.Store):
            return lambda holes: store(holes[hole].id)
        return lambda holes: holes[hole]
    if isinstance(part, list):
        make: Callable[..., Any] = lambda *items, **_: list(items)  # noqa: E731
        fields = part
    elif isinstance(part, ast.AST):
        make, fields = type(part), [getattr(part, field) for field in part._fields]
    else:
        return None
    slots = [(field, _filler(field)) for field in fields]
    if not any(fill for _, fill in slots):
        return None
    return lambda holes: make(*[fill(holes) if fill else field for field, fill in slots], **LOCATION)

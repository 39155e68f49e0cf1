"""The Python module that expressions are compiled into: its functions, local names and constants."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.codegen import fast_paths
from guardrails.cel.codegen.templates import LOCATION, function, load, statements, store
from guardrails.cel.runtime.operations import HELPERS


class Code(NamedTuple):
    """A Python expression, and its value if that is a constant."""

    tree: ast.expr
    value: Any = UNKNOWN


class Local(NamedTuple):
    """A Python variable, and the loop nesting level of the function that assigns it."""

    name: str
    level: int


class Module:
    """One function `evaluate(variables, frame)`, and one more for each comprehension in it."""

    def __init__(self) -> None:
        self._globals: dict[str, Any] = {"__builtins__": {}, **HELPERS, **fast_paths.GLOBALS}
        self._numbers = count()
        self._functions: list[ast.stmt] = []
        self._prologue: list[ast.stmt] = []
        self._captured: list[dict[str, None]] = []

    @property
    def level(self) -> int:
        return len(self._captured)

    def constant(self, value: Any) -> Code:
        """Store a constant as a global. Literals too, because Python would warn about code such as `1 is True`."""
        name = f"c{next(self._numbers)}"
        self._globals[name] = value
        return Code(load(name), value)

    def new_local(self) -> Local:
        return Local(f"t{next(self._numbers)}", self.level)

    def read(self, local: Local) -> ast.expr:
        """Read a variable. Outer variables are passed to a loop's function as parameters (faster than a closure)."""
        for captured in self._captured[local.level :]:
            captured[local.name] = None
        return load(local.name)

    def once(self, tree: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Return code that evaluates `tree` and saves the result, and code that reads the saved result."""
        if isinstance(tree, ast.Name):
            return tree, tree
        name = self.new_local().name
        return ast.NamedExpr(store(name), tree, **LOCATION), load(name)

    def hoist(self, tree: ast.expr) -> Local:
        """Evaluate `tree` before everything else, outside every loop."""
        local = self.new_local()._replace(level=0)
        self._prologue += statements("NAME = VALUE", NAME=load(local.name), VALUE=tree)
        return local

    @contextmanager
    def loop(self) -> Iterator[dict[str, None]]:
        """Collect the outer variables that a loop's body reads, while that body is compiled."""
        self._captured.append({})
        yield self._captured[-1]
        self._captured.pop()

    def define(self, parameters: list[str], body: list[ast.stmt]) -> ast.expr:
        name = f"loop{next(self._numbers)}"
        self._functions.append(function(name, parameters, body))
        return load(name)

    def finish(self, body: list[ast.stmt]) -> Any:
        main = function("evaluate", ["variables", "frame"], self._prologue + body)
        exec(compile(ast.Module([*self._functions, main], []), "<cel>", "exec"), self._globals)
        return self._globals["evaluate"]

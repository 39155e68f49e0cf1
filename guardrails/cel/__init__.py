"""The Common Expression Language, compiled to Python functions.

>>> compile("amount > 100").evaluate({"amount": 500})
True
"""

from collections.abc import Mapping
from typing import Any

from guardrails.cel.codegen.compiler import Scope, compile_value
from guardrails.cel.errors import CelError, CelSyntaxError
from guardrails.cel.library import STANDARD
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import SCALARS, export
from guardrails.cel.runtime.values import TypeValue, UInt
from guardrails.cel.syntax.parser import parse

__all__ = ["CelError", "CelSyntaxError", "Program", "TypeValue", "UInt", "compile"]


class Program:
    """A compiled expression. It holds no state, so threads may share it."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._evaluate = compile_value(parse(source), Scope(STANDARD))

    def evaluate(self, variables: Mapping[str, Any] | None = None) -> Any:
        """Evaluate the expression and return plain Python data. Raises `CelError`."""
        frame = Frame()
        value = self._evaluate({} if variables is None else variables, frame)
        return value if type(value) in SCALARS else export(frame, value)


def compile(source: str) -> Program:
    """Compile an expression with the exact semantics of the CEL specification. Raises `CelSyntaxError`."""
    return Program(source)

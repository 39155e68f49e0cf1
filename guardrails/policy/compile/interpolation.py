"""Text and YAML values with `${CEL}` in them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from guardrails.cel.codegen.compiler import Scope
from guardrails.cel.library.formatting import text_of
from guardrails.cel.runtime.interop import export
from guardrails.cel.syntax.nodes import path_of
from guardrails.policy.compile.expressions import STRING_LITERAL, Expression
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.problems import PolicyError
from guardrails.policy.source.located import Located

_OPENING = re.compile(r"\$\$\{(?!(?:(?!\$\{)[^}])*\b(?:vars|args|state|defs|context|result)\.)|\$\{")
_STRING_OR_BRACE = re.compile(f"{STRING_LITERAL}|[{{}}]")


class TextTemplate:
    """A string with `${...}` parts to fill in.

    `$${HOME}` is an escape that gives `${HOME}`, but `$${vars.limit}` is a dollar sign followed by the value.
    """

    def __init__(self, place: Located, scope: Scope) -> None:
        self.parts = [part for part in _split(place, scope) if part != ""]
        self.expressions = [part for part in self.parts if isinstance(part, Expression)]
        self._fixed: str | None = None

    def fill(self, event: Mapping[str, Any], evaluation: EvalContext) -> str:
        """Return the text with its expressions evaluated. Raises `CelError`."""
        if self._fixed is not None:
            return self._fixed
        parts = [
            part if isinstance(part, str) else text_of(evaluation, part.evaluate(event, evaluation))
            for part in self.parts
        ]
        text = "".join(parts)
        if all((path_of(each.tree) or ("",))[0] == "vars" for each in self.expressions):
            self._fixed = text
        return text


def _split(place: Located, scope: Scope) -> Iterator[str | Expression]:
    text, done = place.text, 0
    while opening := _OPENING.search(text, done):
        yield text[done : opening.start()]
        done = opening.end()
        if opening[0] == "$${":
            yield "${"
            continue
        depth = 1
        for token in _STRING_OR_BRACE.finditer(text, done):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                break
        else:
            advice = "add `}`, or write `$${` for the characters themselves"
            raise PolicyError([place.problem_inside("this `${` is not closed", *opening.span(), advice)])
        yield Expression(text[done : token.start()], place, scope, done)
        done = token.end()
    yield text[done:]


class ValueTemplate:
    """A YAML value whose strings may contain `${...}`.

    A string that is exactly one `${...}` keeps the result's type.
    """

    def __init__(self, place: Located, scope: Scope) -> None:
        self.expressions: list[Expression] = []
        self._shape = self._read(place, scope)

    def _read(self, place: Located, scope: Scope) -> Any:
        if isinstance(place.value, str):
            text = TextTemplate(place, scope)
            self.expressions += text.expressions
            return text.expressions[0] if len(text.parts) == len(text.expressions) == 1 else text
        children = {key: self._read(child, scope) for key, child in place.children.items()}
        if isinstance(place.value, list):
            return list(children.values())
        return children if isinstance(place.value, dict) else place.value

    def fill(self, event: Mapping[str, Any], evaluation: EvalContext) -> Any:
        """Return the value with its expressions evaluated. Raises `CelError`."""
        return _fill(self._shape, event, evaluation)


def _fill(shape: Any, event: Mapping[str, Any], evaluation: EvalContext) -> Any:
    if isinstance(shape, dict):
        return {key: _fill(item, event, evaluation) for key, item in shape.items()}
    if isinstance(shape, list):
        return [_fill(item, event, evaluation) for item in shape]
    if isinstance(shape, Expression):
        return export(evaluation, shape.evaluate(event, evaluation))
    return shape.fill(event, evaluation) if isinstance(shape, TextTemplate) else shape

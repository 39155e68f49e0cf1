"""An expression in a policy: parsed at load, and compiled when it is first needed."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from guardrails.cel.codegen.compiler import Evaluate, Scope, compile_value
from guardrails.cel.errors import CelSyntaxError, Finding
from guardrails.cel.syntax.nodes import Has, Ident, Macro, Node, OptionalSelect, Select
from guardrails.cel.syntax.parser import parse
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.located import Located

STRING_LITERAL = r"""[rR](?:"[^"]*"|'[^']*')|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_CALLED = re.compile(r"(?<![\w.])(\w+)\s*\(")
_STRING_OR_COMMENT = re.compile(f"{STRING_LITERAL}|(//)")


class Expression:
    """A CEL expression that starts `offset` characters into the YAML value `place`."""

    def __init__(self, text: str, place: Located, scope: Scope, offset: int = 0) -> None:
        self.text = text
        self.place = place
        self.scope = scope
        self._offset = offset
        try:
            self.tree = self._parse()
        except CelSyntaxError as error:
            raise PolicyError([self.problem(error.finding)]) from None

    @classmethod
    def at(cls, place: Located, scope: Scope) -> "Expression":
        """Parse a whole YAML value as one expression."""
        if not place.text.strip():
            raise PolicyError([place.key_problem("the expression is empty", "write one, or remove the key")])
        _refuse_folded_comment(place)
        is_yaml_word = cls is Expression and (place.value is None or type(place.value) is bool)
        return cls(place.text.lower() if is_yaml_word else place.text, place, scope)

    def _parse(self) -> Node:
        return parse(self.text)

    @cached_property
    def evaluate(self) -> Evaluate:
        return compile_value(self.tree, self.scope)

    @property
    def as_condition(self) -> Node | Evaluate:
        """The expression in the form that `compile_conditions` accepts."""
        return self.tree

    @cached_property
    def references(self) -> frozenset[tuple[str, ...]]:
        """The variables that it reads, each with its first field if it names one: `("defs", "x")`, `("text",)`."""
        return frozenset(_references(self.tree, frozenset()))

    @property
    def calls(self) -> frozenset[str]:
        """The names of the functions that the text appears to call."""
        return frozenset(_CALLED.findall(_STRING_OR_COMMENT.sub("", self.text)))

    def problem(self, finding: Finding) -> Problem:
        start, end = finding.start + self._offset, finding.end + self._offset
        severity = "error" if finding.is_error else "warning"
        return self.place.problem_inside(finding.message, start, end, finding.help, severity)

    def once_per_event(self, event: Mapping[str, Any], evaluation: Any) -> Any:
        cached = evaluation.memo.get(self)
        if cached is None or cached[0] is not event:
            cached = evaluation.memo[self] = event, self.evaluate(event, evaluation)
        return cached[1]


def _references(node: Node, bound: frozenset[str]) -> Iterator[tuple[str, ...]]:
    if type(node) is Ident:
        if node.name not in bound:
            yield (node.name,)
    elif isinstance(node, Select | OptionalSelect | Has) and isinstance(root := node.children[0], Ident):
        if root.name not in bound:
            yield root.name, node.name
    else:
        for position, child in enumerate(node.children):
            yield from _references(child, bound.union(node.variables) if position and type(node) is Macro else bound)


def _refuse_folded_comment(place: Located) -> None:
    if "//" not in place.text or place.style == "|" or "\n" not in place.source.text[place.start : place.end]:
        return
    for match in _STRING_OR_COMMENT.finditer(place.text):
        if match[1]:
            message = "YAML joins these lines, so this comment would swallow what follows it"
            raise PolicyError([place.problem_inside(message, *match.span(), "write `|` to keep the lines apart")])

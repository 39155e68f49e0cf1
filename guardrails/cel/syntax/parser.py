"""Parse CEL text into a syntax tree, using cel-python's grammar."""

import re

from guardrails.cel.errors import CelSyntaxError, Finding
from guardrails.cel.runtime.values import INT_MAX, INT_MIN
from guardrails.cel.syntax.lalr import LalrParser, UnexpectedTokenError
from guardrails.cel.syntax.macros import MalformedExpressionError
from guardrails.cel.syntax.nodes import Literal, Node
from guardrails.cel.syntax.tree_builder import BUILDERS, WRAPPERS

MAX_LENGTH = 100_000
MAX_DEPTH = 100

_ADVICE = {
    "=": "write `==` to compare",
    "&": "write `&&`",
    "|": "write `||`",
    "and": "write `&&`",
    "or": "write `||`",
    "not": "write `!x`, or `!(x in list)`",
    "is": "write `==`",
    "if": "write `condition ? a : b`",
    "$": "`${...}` is for text; in an expression, write the name alone",
    "#": "comments start with `//`",
    "\u00a0": "this is a no-break space; type an ordinary one",
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "this is a curly quote; type a straight one"),
}


_LONG_NUMBER = re.compile("[0-9a-fA-F]{16}")
_PARSER = LalrParser(BUILDERS, WRAPPERS)


def parse(source: str) -> Node:
    """Parse `source`. Raises `CelSyntaxError`."""
    try:
        if len(source) > MAX_LENGTH:
            raise MalformedExpressionError(f"the expression is longer than {MAX_LENGTH:,} characters", 0, 1)
        tree: Node = _PARSER.parse(source)
        _check_limits(tree, source)
    except MalformedExpressionError as error:
        raise CelSyntaxError(error.finding, source) from None
    except UnexpectedTokenError as error:
        raise CelSyntaxError(_unexpected(error.token, source), source) from None
    return tree


def _check_limits(tree: Node, source: str) -> None:
    if tree.depth > MAX_DEPTH:
        raise MalformedExpressionError(
            f"the expression is nested more than {MAX_DEPTH} levels deep", tree.start, tree.end
        )
    for node in tree.walk() if _LONG_NUMBER.search(source) else ():
        if type(node) is Literal and type(node.value) is int and not INT_MIN <= node.value <= INT_MAX:
            raise MalformedExpressionError("the number does not fit in an int", node.start, node.end)


def _unexpected(token: re.Match[str], source: str) -> Finding:
    if not token[0]:
        end = len(source.rstrip())
        return Finding("the expression ends too soon" if end else "the expression is empty", max(end - 1, 0), end)
    if token[0] in ("'", '"'):
        return Finding("this string is not closed", *token.span())
    after_not = source[: token.start()].split()[-1:] == ["not"]
    return Finding(f"unexpected `{token[0][:40]}`", *token.span(), _ADVICE.get("not" if after_not else token[0]))

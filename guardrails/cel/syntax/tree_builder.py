"""Builds nodes as the parser reduces each rule of the grammar. Functions are named after those rules."""

import re
from collections.abc import Callable
from typing import Any

from guardrails.cel.syntax import nodes
from guardrails.cel.syntax.literals import read_number, read_text
from guardrails.cel.syntax.macros import MalformedExpressionError, expand
from guardrails.cel.syntax.nodes import Node

_CONSTANTS = {"true": True, "false": False, "null": None}
_RESERVED = re.compile(
    "as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while"
)


def _binary(parts: list[Any]) -> Node:
    (left, operator), right = parts
    return nodes.Call(left.start, right.end, f"_{operator[0]}_", [left, right])


def _logic(parts: list[Any]) -> Node:
    left, operator, right = parts
    if type(left) is not nodes.Logic or left.name != operator[0] or not isinstance(left.children, list):
        return nodes.Logic(left.start, right.end, operator[0], [left, right])
    # Extended in place, so that a long chain takes linear time and counts as one level.
    left.children.append(right)
    left.end, left.depth = right.end, max(left.depth, right.depth + 1)
    return left


def expr(parts: list[Any]) -> Node:
    return nodes.Conditional(parts[0].start, parts[4].end, parts[::2])


def unary(parts: list[Any]) -> Node:
    operator, operand = parts
    if operator[0] == "-" and type(operand) is nodes.Literal and type(operand.value) is int and operand.value > 0:
        return nodes.Literal(operator.start(), operand.end, -operand.value)
    return nodes.Call(operator.start(), operand.end, f"{operator[0]}_", [operand])


def member_dot(parts: list[Any]) -> Node:
    select = nodes.OptionalSelect if len(parts) == 4 else nodes.Select
    return select(parts[0].start, parts[-1].end(), parts[-1][0].strip("`"), parts[:1])


def member_index(parts: list[Any]) -> Node:
    target, key, end, optional = parts[0], parts[-2], parts[-1].end(), len(parts) == 5
    if type(key) is nodes.Literal and type(key.value) is str:
        return (nodes.OptionalSelect if optional else nodes.Select)(target.start, end, key.value, [target])
    return nodes.Call(target.start, end, "_[?_]" if optional else "_[_]", [target, key])


def member_dot_arg(parts: list[Any]) -> Node:
    arguments = parts[4] if len(parts) == 6 else []
    return expand(nodes.Call(parts[0].start, parts[-1].end(), f".{parts[2][0]}", [parts[0], *arguments]))


def ident_arg(parts: list[Any]) -> Node:
    return expand(nodes.Call(parts[0].start(), parts[-1].end(), parts[0][0], parts[2] if len(parts) == 4 else []))


def ident(parts: list[Any]) -> Node:
    word, (start, end) = parts[0][0], parts[0].span()
    if word in _CONSTANTS:
        return nodes.Literal(start, end, _CONSTANTS[word])
    if _RESERVED.fullmatch(word):
        raise MalformedExpressionError(f"`{word}` is a reserved word", start, end)
    return nodes.Ident(start, end, word)


def literal(parts: list[Any]) -> Node:
    (token,) = parts
    value = read_number(token) if token.lastgroup == "NUMBER" else read_text(token)
    return nodes.Literal(token.start(), token.end(), value)


def paren_expr(parts: list[Any]) -> Any:
    inner = parts[1]
    inner.start, inner.end = parts[0].start(), parts[2].end()
    return inner


def exprlist(parts: list[Any]) -> list[Any]:
    return parts[::2]


def item(parts: list[Any]) -> Node:
    return nodes.IfPresent(parts[0].start(), parts[1].end, parts[1:])


def entry(parts: list[Any]) -> list[Any]:
    key, _, value = parts[-3:]
    return [key, value if len(parts) == 3 else nodes.IfPresent(value.start, value.end, [value])]


def list_lit(parts: list[Any]) -> Node:
    return nodes.ListOf(parts[0].start(), parts[-1].end(), parts[1:-1:2])


def map_lit(parts: list[Any]) -> Node:
    return nodes.MapOf(parts[0].start(), parts[-1].end(), [node for pair in parts[1:-1:2] for node in pair])


WRAPPERS = frozenset({"ident", "literal", "exprlist"})
BUILDERS: dict[str, Callable[[list[Any]], Any]] = {
    **{each.__name__: each for each in (expr, unary, member_dot, member_index, member_dot_arg, ident_arg, ident)},
    **{each.__name__: each for each in (literal, paren_expr, exprlist, item, entry, list_lit, map_lit)},
    **dict.fromkeys(("conditionalor", "conditionaland"), _logic),
    **dict.fromkeys(("relation", "addition", "multiplication"), _binary),
    # These hold a left operand and its operator, for `_binary`.
    **{f"relation_{name}": list for name in ("lt", "le", "gt", "ge", "eq", "ne", "in")},
    **dict.fromkeys(("addition_add", "addition_sub"), list),
    **{f"multiplication_{name}": list for name in ("mul", "div", "mod")},
}

"""Builds nodes as the parser reduces each rule of the grammar. Methods are named after those rules."""

import re
from typing import Any

from guardrails.cel import nodes
from guardrails.cel.literals import BadLiteralError, read_number, read_text
from guardrails.cel.macros import MalformedError, expand
from guardrails.cel.nodes import Node

_CONSTANTS = {"true": True, "false": False, "null": None}
_RESERVED = re.compile(
    "as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while"
)


def _only_child(parts: list[Any]) -> Any:
    return parts[0]


def _parts(parts: list[Any]) -> list[Any]:
    return parts


def _binary(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    (left, operator), right = parts
    return nodes.Call(left.start, right.end, f"_{operator}_", [left, right])


def _logic(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    left, operator, right = parts
    if type(left) is not nodes.Logic or left.name != operator or not isinstance(left.children, list):
        return nodes.Logic(left.start, right.end, str(operator), [left, right])
    # Extended in place, so that a long chain takes linear time and counts as one level.
    left.children.append(right)
    left.end, left.depth = right.end, max(left.depth, right.depth + 1)
    return left


class Builder:
    member = primary = unary_not = unary_neg = staticmethod(_only_child)
    conditionalor = conditionaland = staticmethod(_logic)
    relation = addition = multiplication = staticmethod(_binary)
    relation_lt = relation_le = relation_gt = relation_ge = staticmethod(_parts)
    relation_eq = relation_ne = relation_in = addition_add = addition_sub = staticmethod(_parts)
    multiplication_mul = multiplication_div = multiplication_mod = staticmethod(_parts)

    def expr(self, parts: list[Any]) -> Any:
        return parts[0] if len(parts) == 1 else nodes.Conditional(parts[0].start, parts[4].end, parts[::2])

    def unary(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        operator, operand = parts
        if operator == "-" and type(operand) is nodes.Literal and type(operand.value) is int and operand.value > 0:
            return nodes.Literal(operator.start_pos, operand.end, -operand.value)
        return nodes.Call(operator.start_pos, operand.end, f"{operator}_", [operand])

    def member_dot(self, parts: list[Any]) -> Node:
        select = nodes.OptionalSelect if len(parts) == 4 else nodes.Select
        return select(parts[0].start, parts[-1].end_pos, parts[-1].value.strip("`"), parts[:1])

    def member_index(self, parts: list[Any]) -> Node:
        target, key, end, optional = parts[0], parts[-2], parts[-1].end_pos, len(parts) == 5
        if type(key) is nodes.Literal and type(key.value) is str:
            return (nodes.OptionalSelect if optional else nodes.Select)(target.start, end, key.value, [target])
        return nodes.Call(target.start, end, "_[?_]" if optional else "_[_]", [target, key])

    def member_dot_arg(self, parts: list[Any]) -> Node:
        arguments = parts[4] if len(parts) == 6 else []
        return expand(nodes.Call(parts[0].start, parts[-1].end_pos, f".{parts[2]}", [parts[0], *arguments]))

    def ident_arg(self, parts: list[Any]) -> Node:
        arguments = parts[2] if len(parts) == 4 else []
        return expand(nodes.Call(parts[0].start_pos, parts[-1].end_pos, parts[0].value, arguments))

    def ident(self, parts: list[Any]) -> Node:
        (word,) = parts
        if word.value in _CONSTANTS:
            return nodes.Literal(word.start_pos, word.end_pos, _CONSTANTS[word.value])
        if _RESERVED.fullmatch(word.value):
            raise MalformedError(f"`{word}` is a reserved word", word.start_pos, word.end_pos)
        return nodes.Ident(word.start_pos, word.end_pos, word.value)

    def literal(self, parts: list[Any]) -> Node:
        (token,) = parts
        try:
            value = read_number(token.value) if token.type == "NUMBER" else read_text(token.value)
        except BadLiteralError as error:
            raise MalformedError(str(error), token.start_pos, token.end_pos, error.advice) from None
        return nodes.Literal(token.start_pos, token.end_pos, value)

    def paren_expr(self, parts: list[Any]) -> Any:
        inner = parts[1]
        inner.start, inner.end = parts[0].start_pos, parts[2].end_pos
        return inner

    def exprlist(self, parts: list[Any]) -> list[Any]:
        return parts[::2]

    def item(self, parts: list[Any]) -> Any:
        return parts[0] if len(parts) == 1 else nodes.IfPresent(parts[0].start_pos, parts[1].end, parts[1:])

    def entry(self, parts: list[Any]) -> list[Any]:
        key, _, value = parts[-3:]
        return [key, value if len(parts) == 3 else nodes.IfPresent(value.start, value.end, [value])]

    def list_lit(self, parts: list[Any]) -> Node:
        return nodes.ListOf(parts[0].start_pos, parts[-1].end_pos, parts[1:-1:2])

    def map_lit(self, parts: list[Any]) -> Node:
        return nodes.MapOf(parts[0].start_pos, parts[-1].end_pos, [node for entry in parts[1:-1:2] for node in entry])

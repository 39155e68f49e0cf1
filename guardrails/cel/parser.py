"""From text to a syntax tree, with cel-python's grammar."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from guardrails.cel.builder import Builder
from guardrails.cel.errors import CelSyntaxError, Finding
from guardrails.cel.macros import MalformedError
from guardrails.cel.nodes import Literal, Node
from guardrails.cel.values import INT_MAX, INT_MIN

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


@cache
def _parser() -> Lark:
    # Importing celpy takes longer than everything else here together, so only its grammar file is read.
    package = find_spec("celpy")
    assert package is not None
    files = (Path(str(package.origin)).with_name("cel.lark"), Path(__file__).with_name("grammar.lark"))
    return Lark(
        "\n".join(re.sub(r"(?m)^//.*\n", "", file.read_text(encoding="utf-8")) for file in files),
        start="expr",
        parser="lalr",
        lexer="basic",
        transformer=Builder(),
        keep_all_tokens=True,
        maybe_placeholders=False,
    )


def parse(source: str) -> Node:
    """The tree of `source`. Raises `CelSyntaxError`."""
    try:
        if len(source) > MAX_LENGTH:
            raise MalformedError(f"the expression is longer than {MAX_LENGTH:,} characters", 0, 1)
        tree = cast(Node, _parser().parse(source))
        _check_limits(tree)
    except MalformedError as error:
        raise CelSyntaxError(error.finding, source) from None
    except UnexpectedCharacters as error:
        raise CelSyntaxError(_bad_character(error.char, error.pos_in_stream or 0), source) from None
    except UnexpectedToken as error:
        raise CelSyntaxError(_bad_token(error, source), source) from None
    return tree


def _check_limits(tree: Node) -> None:
    if tree.depth > MAX_DEPTH:
        raise MalformedError(f"the expression is nested more than {MAX_DEPTH} levels deep", tree.start, tree.end)
    for node in tree.walk():
        if type(node) is Literal and type(node.value) is int and not INT_MIN <= node.value <= INT_MAX:
            raise MalformedError("the number does not fit in an int", node.start, node.end)


def _bad_character(character: str, at: int) -> Finding:
    if character in "'\"":
        return Finding("this string is not closed", at, at + 1)
    return Finding(f"unexpected `{character}`", at, at + 1, _ADVICE.get(character))


def _bad_token(error: UnexpectedToken, source: str) -> Finding:
    token = error.token
    if token.type == "$END":
        end = len(source.rstrip())
        return Finding("the expression ends too soon" if end else "the expression is empty", max(end - 1, 0), end)
    start = token.start_pos or 0
    after_not = source[:start].split()[-1:] == ["not"]
    advice = _ADVICE.get("not" if after_not else token.value)
    return Finding(f"unexpected `{token.value[:40]}`", start, start + len(token.value), advice)

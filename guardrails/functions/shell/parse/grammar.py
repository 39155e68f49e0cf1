"""How the commands of a script nest, according to tree-sitter-bash.

It is given the script's outline, not its text. On real text it misreads some words without reporting an error: it
joins a line that starts with a backslash to the line before, and misses substitutions in here-documents and `${…}`.
"""

from functools import lru_cache
from typing import NamedTuple

from guardrails.extras import require

_tree_sitter = require("tree_sitter", extra="shell")
_BASH = _tree_sitter.Language(require("tree_sitter_bash", extra="shell").language())

# The placeholders of an outline. Each holds exactly one word.
COMMAND, NO_COMMAND, REDIRECTS, FUNCTION = "c", "n", ">r", "f()"
_LONGEST_REMEMBERED = 200


class Place(NamedTuple):
    """Where a part stands. `redirects` and `functions` index the parts that enclose it."""

    placeholder: str
    piped: bool
    redirects: tuple[int, ...]
    functions: tuple[int, ...]


def syntax_error(near: str) -> ValueError:
    return ValueError(f"the command has a syntax error near `{near}`")


def places(outline: list[str]) -> tuple[Place, ...]:
    """The place of each part of a script, in order."""
    return (_remembered if len(outline) <= _LONGEST_REMEMBERED else _places)(tuple(outline))


def _places(outline: tuple[str, ...]) -> tuple[Place, ...]:
    root = _tree_sitter.Parser(_BASH).parse(" ".join(outline).encode() + b"\n").root_node
    if root.has_error:
        raise ValueError("the command is incomplete or has a syntax error")
    parts: dict[int, tuple[int, str]] = {}
    offset = 0
    for token in outline:
        if token in (COMMAND, NO_COMMAND, REDIRECTS, FUNCTION):
            parts[offset] = len(parts), token
        offset += len(token) + 1

    found: dict[int, Place] = {}
    # `trailing` redirects are for the node's last command; tree-sitter hangs them on the whole list or pipeline.
    stack = [(root, False, tuple[int, ...](), tuple[int, ...](), tuple[int, ...]())]
    while stack:
        node, piped, redirects, trailing, functions = stack.pop()
        kind, children = node.type, node.named_children
        if kind in ("command", "word", "extglob_pattern", "file_redirect"):
            if node.start_byte in parts:
                index, placeholder = parts[node.start_byte]
                found[index] = Place(placeholder, piped, redirects + trailing, functions)
            continue
        own = tuple(parts[child.start_byte][0] for child in children if child.type == "file_redirect")
        if kind == "function_definition":
            functions += (parts[node.start_byte][0],)
        if kind not in ("list", "pipeline", "redirected_statement"):
            redirects, trailing = redirects + trailing, ()
        for position, child in enumerate(children):
            passed = own + trailing if own or position == len(children) - 1 else ()
            stack.append((child, piped or (kind == "pipeline" and position > 0), redirects, passed, functions))
    if len(found) != len(parts):
        raise ValueError("the command is incomplete or has a syntax error")
    return tuple(found[index] for index in range(len(parts)))


_remembered = lru_cache(maxsize=512)(_places)

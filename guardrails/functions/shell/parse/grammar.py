"""Use tree-sitter-bash to find how the commands of a script nest.

It is given the script's outline, not its text, because it silently misreads some real text: it joins a line that starts
with a backslash to the previous line, and misses substitutions in here-documents and `${…}`.
"""

from functools import lru_cache
from typing import NamedTuple

from guardrails.extras import require

_tree_sitter = require("tree_sitter", extra="shell")
_BASH = _tree_sitter.Language(require("tree_sitter_bash", extra="shell").language())

# The placeholders of an outline. Each holds exactly one word.
PLACEHOLDERS = COMMAND, NO_COMMAND, REDIRECTS, FUNCTION = "c", "n", ">r", "f()"
_MAX_CACHED_OUTLINE = 200


class Nesting(NamedTuple):
    """How one part of a script is nested. `redirects` and `functions` are the indexes of the enclosing parts."""

    placeholder: str
    piped: bool
    redirects: tuple[int, ...]
    functions: tuple[int, ...]


def syntax_error(near: str) -> ValueError:
    return ValueError(f"the command has a syntax error near `{near}`")


def nestings(outline: list[str]) -> tuple[Nesting, ...]:
    """Return the nesting of each part of a script, in order."""
    return (_cached_nestings if len(outline) <= _MAX_CACHED_OUTLINE else _nestings)(tuple(outline))


def _nestings(outline: tuple[str, ...]) -> tuple[Nesting, ...]:
    root = _tree_sitter.Parser(_BASH).parse(" ".join(outline).encode() + b"\n").root_node
    if root.has_error:
        raise ValueError("the command is incomplete or has a syntax error")
    parts: dict[int, tuple[int, str]] = {}
    offset = 0
    for token in outline:
        if token in PLACEHOLDERS:
            parts[offset] = len(parts), token
        offset += len(token) + 1

    found: dict[int, Nesting] = {}
    # `trailing` redirects belong to the node's last command, but tree-sitter attaches them to the whole list or
    # pipeline.
    stack = [(root, False, tuple[int, ...](), tuple[int, ...](), tuple[int, ...]())]
    while stack:
        node, piped, redirects, trailing, functions = stack.pop()
        kind, children = node.type, node.named_children
        if kind in ("command", "word", "extglob_pattern", "file_redirect"):
            if node.start_byte in parts:
                index, placeholder = parts[node.start_byte]
                found[index] = Nesting(placeholder, piped, redirects + trailing, functions)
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


_cached_nestings = lru_cache(maxsize=512)(_nestings)

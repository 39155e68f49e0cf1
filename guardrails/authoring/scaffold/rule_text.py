"""Putting names and values that come from elsewhere, and may hold anything, into rules."""

import re

from guardrails.authoring.yaml_writer import quoted

_PLAIN = re.compile(r"\w[\w.:/-]*", re.ASCII)


def is_plain(tool: str) -> bool:
    """Whether `tool:` would read it as a name, and not as a glob, a var or a slip."""
    return bool(_PLAIN.fullmatch(tool)) and not tool.startswith("vars.")


def rule_id(tool: str, taken: set[str]) -> str:
    """Adds the id to `taken`."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", tool)[:60].strip("-") or "tool"
    found = stem if stem not in taken else f"{stem}_{len(taken)}"
    taken.add(found)
    return found


def literal(text: str) -> str:
    """CEL for `text`. The loader takes a `${` in a string for a slip, so that is written in two pieces."""
    written = quoted(text)
    return "(" + written.replace("${", '$" + "{') + ")" if "${" in written else written

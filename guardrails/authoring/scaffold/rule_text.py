"""Writing untrusted names and values safely into generated rules."""

import re

from guardrails.authoring.yaml_writer import quoted

_PLAIN = re.compile(r"\w[\w.:/-]*", re.ASCII)


def is_plain(tool: str) -> bool:
    """Whether `tool:` would read this as a literal name, and not as a glob, a var or a likely typo."""
    return bool(_PLAIN.fullmatch(tool)) and not tool.startswith("vars.")


def rule_id(tool: str, taken: set[str]) -> str:
    """A unique rule id for `tool`. The id is added to `taken`."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", tool)[:60].strip("-") or "tool"
    found = stem if stem not in taken else f"{stem}_{len(taken)}"
    taken.add(found)
    return found


def literal(text: str) -> str:
    """A CEL literal for `text`. The loader rejects `${` in a string as a likely mistake, so that is split in two."""
    written = quoted(text)
    return "(" + written.replace("${", '$" + "{') + ")" if "${" in written else written

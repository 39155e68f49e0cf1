"""Paths into a record, such as `args.to[0]`, and the patterns of `mask_paths`."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from guardrails.audit.errors import AuditError
from guardrails.events import HOOKS

Pattern: TypeAlias = tuple[str, ...]

_ROOTS = sorted({"session", "context", *(name for hook in HOOKS.values() for name in hook.variables)} - {"tool"})
_WRITTEN_STEP = re.compile(r'\[(\d+|"(?:[^"\\]|\\.)*")\]|\.?([^.\[]+)')
_STEP = r"""\.([^.\[\]\s](?:[^.\[\]]*[^.\[\]\s])?)|\[(\*|\d+)\]|\["([^"\\]+)"\]|\['([^'\\]+)'\]"""


def child_path(path: str, key: str) -> str:
    return f"{path}.{key}" if key.isidentifier() else f"{path}[{json.dumps(key)}]"


def split_path(path: str) -> list[str | int]:
    """The keys and list positions in a path from a record's `masked`, `cut` or `inexact`."""
    return [json.loads(quoted) if quoted else name for quoted, name in _WRITTEN_STEP.findall(path)]


def map_keys(path: str, change: Callable[[str], str]) -> str:
    root, *steps = split_path(path)
    path = str(root)
    for step in steps:
        path = f"{path}[{step}]" if isinstance(step, int) else child_path(path, change(step))
    return path


def ancestors(path: str) -> list[str]:
    """The paths of the lists and maps that contain `path`, outermost first."""
    return [path[: step.start()] for step in _WRITTEN_STEP.finditer(path)][1:]


def parse_pattern(text: str) -> Pattern:
    if not re.fullmatch(f"(?:{_STEP})+", f".{text}"):
        raise AuditError(f"cannot read the mask path `{text}`; write it as `args.card.pin` or `args.*.pin`")
    steps = tuple("".join(groups) for groups in re.findall(_STEP, f".{text}"))
    if steps[0] not in _ROOTS:
        raise AuditError(f"the mask path `{text}` must start with one of: {', '.join(_ROOTS)}")
    if any("*" in step and step != "*" for step in steps):
        raise AuditError(f"in the mask path `{text}`, `*` must stand for a whole key")
    return steps


def replace_matches(value: Any, pattern: Pattern, path: str, replace: Callable[[Any, str], Any]) -> Any:
    """A copy of plain data with `replace(found, its path)` at each match.

    A key step applies to every item of a list.
    """
    if not pattern:
        return replace(value, path)
    step, rest = pattern[0], pattern[1:]
    if isinstance(value, dict):
        return {
            key: replace_matches(item, rest, child_path(path, key), replace) if step in ("*", key) else item
            for key, item in value.items()
        }
    if isinstance(value, list):
        items = []
        for index, item in enumerate(value):
            at = f"{path}[{index}]"
            if step in ("*", str(index)):
                item = replace_matches(item, rest, at, replace)
            items.append(item if step.isdigit() else replace_matches(item, pattern, at, replace))
        return items
    return value

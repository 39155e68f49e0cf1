"""Writing values as YAML that reads back the same, whatever text they hold."""

import math
import re
from collections.abc import Mapping
from typing import Any

_BARE = re.compile(r"[A-Za-z_][\w./@-]*(?: [\w./@-]+)*", re.ASCII)
# Includes the keywords of YAML 1.1, which some editors still use.
_KEYWORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_MAX_SIMPLE_KEY = 1000


def quoted(text: str) -> str:
    """`text` as a double-quoted string on one line, valid in both YAML and CEL."""
    return '"' + "".join(_ESCAPES.get(char) or (char if char.isprintable() else _code(char)) for char in text) + '"'


def _code(char: str) -> str:
    point = 0xFFFD if 0xD800 <= ord(char) <= 0xDFFF else ord(char)  # YAML and CEL both reject lone surrogates
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"


def flow(value: Any) -> str:
    """JSON-like data on one line."""
    if isinstance(value, str):
        return value if _BARE.fullmatch(value) and value.lower() not in _KEYWORDS else quoted(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return ".nan" if math.isnan(value) else ".inf" if value > 0 else "-.inf"
    return "null" if value is None else repr(value).lower()


def _key(key: Any) -> str:
    written = flow(key)
    return written if len(written) < _MAX_SIMPLE_KEY else f"? {written}"


def entry(fields: Mapping[str, Any], indent: int = 2) -> list[str]:
    """The lines of one list item, with one key on each line."""
    return [
        f"{' ' * indent}{' ' if position else '-'} {key}: {flow(value)}"
        for position, (key, value) in enumerate(fields.items())
    ]

"""The `format` function, and conversion of any value to text."""

import math
import re
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.library.conversions import double_text
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.interop import for_copying, kind_of
from guardrails.cel.runtime.values import NUMBERS, Optional

library = Library()
_CLAUSE = re.compile(r"%(?:\.([0-9]{1,3}))?(.?)", re.DOTALL)
_STEPS_PER_VALUE = 16


def text_of(frame: Frame, value: Any, depth: int = 0) -> str:
    """Format `value` as the `%s` clause does."""
    value = for_copying(value)
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    if type(value) is str:
        text = value
    elif type(value) is list:
        text = f"[{', '.join([text_of(frame, item, depth + 1) for item in value])}]"
    elif type(value) is dict:
        entries = [(text_of(frame, key, depth + 1), text_of(frame, item, depth + 1)) for key, item in value.items()]
        text = "{" + ", ".join(map(": ".join, sorted(entries))) + "}"
    elif value is None or type(value) is bool:
        text = "null" if value is None else str(value).lower()
    elif type(value) is Optional:
        text = text_of(frame, value.value, depth + 1)
    elif isinstance(value, float):
        text = double_text(value)
    else:
        text = value.decode(errors="replace") if type(value) is bytes else str(value)
    frame.spend(_STEPS_PER_VALUE + len(text) // 8)
    return text


def _clause(frame: Frame, verb: str, precision: str | None, value: Any) -> str:
    kind = kind_of(value)
    if verb == "s" or (verb in "def" and kind in NUMBERS and (verb == "d" or not math.isfinite(value))):
        return text_of(frame, value)
    if verb in "ef" and kind in NUMBERS:
        return format(value, f".{precision or 6}{verb}")
    if (verb in "boxX" and kind in ("int", "uint")) or (verb == "b" and kind == "bool"):
        return format(int(value), verb)
    if verb in "xX" and kind in ("string", "bytes"):
        frame.spend_on_text(2 * len(value))
        digits: str = (value.encode() if kind == "string" else value).hex()
        return digits.upper() if verb == "X" else digits
    raise CelError(f"a format clause does not accept {kind}")


@library.define(".format(string, list) -> string", takes_frame=True)
def _format(frame: Frame, template: str, values: list[Any]) -> str:
    remaining = values[::-1]

    def fill(clause: re.Match[str]) -> str:
        precision, verb = clause.groups()
        if clause[0] == "%%":
            return "%"
        if not verb or not remaining:
            raise CelError("the format has a clause with no value")
        return _clause(frame, verb, precision, for_copying(remaining.pop()))

    return _CLAUSE.sub(fill, template)

"""The values of number and string tokens."""

import re

from guardrails.cel.runtime.values import UINT_MAX, UInt
from guardrails.cel.syntax.macros import MalformedExpressionError

_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))


def read_number(match: re.Match[str]) -> int | float:
    """Parse a number token. An int's range is checked later, when its sign is known."""
    token = match[0]
    is_hex = token[:2] in ("0x", "0X")
    if not is_hex and not token.rstrip("uU").isdigit():
        if (double := float(token)) == float("inf"):
            raise MalformedExpressionError("the number is too large for a double", *match.span())
        return double
    digits = token.rstrip("uU")
    if len(digits) > 64 or (value := int(digits, 16 if is_hex else 10)) > UINT_MAX:
        raise MalformedExpressionError("the number does not fit in 64 bits", *match.span())
    return value if digits == token else UInt(value)


def read_text(token: re.Match[str]) -> str | bytes:
    quoted = token[0].lstrip("bBrR")
    prefix = token[0][: -len(quoted)].lower()
    quotes = 3 if len(quoted) >= 6 and quoted[:3] in ('"""', "'''") else 1
    body = quoted[quotes:-quotes]
    is_bytes = "b" in prefix
    if is_bytes:
        # Map each byte to one character, so that escapes can be replaced as in a string.
        body = body.encode("utf-8", "surrogatepass").decode("latin-1")
    if "r" not in prefix:
        body = _ESCAPE.sub(lambda escape: _unescape(escape, is_bytes, token), body)
    return body.encode("latin-1") if is_bytes else body


def _unescape(escape: re.Match[str], is_bytes: bool, token: re.Match[str]) -> str:
    octal, hexadecimal, unicode, simple = escape.groups()
    if octal or hexadecimal:
        return chr(int(octal, 8) if octal else int(hexadecimal, 16))
    if simple in _SIMPLE_ESCAPES:
        return _SIMPLE_ESCAPES[simple]
    if unicode and not is_bytes and (point := int(unicode[1:], 16)) <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
        return chr(point)
    advice = 'double the backslash, or use a raw string: r"..."'
    raise MalformedExpressionError(f"`{escape[0]}` is not an escape", *token.span(), advice)

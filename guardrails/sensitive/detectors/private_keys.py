"""PEM, PGP and PuTTY private keys, whole or cut off."""

from guardrails.sensitive.detectors.base import Detector, Span, cached_regex

_KEY_LABEL = rb"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BEGIN = rb"-{4,5} ?BEGIN " + _KEY_LABEL
_KEY_END = rb"-{4,5} ?END " + _KEY_LABEL
# What may separate the lines of a key: real or escaped line breaks, and the enclosing file's quotes and comment marks.
_KEY_GAP = rb"""(?:\\+[nr]|[\s"',#>*]|\+(?=\s))*+"""
_KEY_LINE = rb"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}|(?:[A-Za-z0-9+/=]|\\/){16,}+)"
_KEY_LAST_LINES = rb"(?:%s[A-Za-z0-9+/=]{1,15}+){0,2}" % _KEY_GAP
_KEY_BODY = rb"(?=%s[A-Za-z0-9+/])(?:%s%s)*+(?:%s%s%s|(?:\s|\\n)*+[A-Za-z0-9+/=]++(?![ \t]+\w))?" % (
    _KEY_GAP,
    _KEY_GAP,
    _KEY_LINE,
    _KEY_LAST_LINES,
    _KEY_GAP,
    _KEY_END,
)
# `cat -n`, `grep -n`, a diff or a log puts a prefix before each line. Lines of a key have 64 characters or more.
_PREFIX = rb"[ \t\r\"',]{0,4}+\n[^\n]{0,200}?"
_PREFIXED_BODY = (
    rb"(?:%s(?:Proc-Type|DEK-Info|Version|Comment): [^\n]*+)*+(?:[^\n]{0,4}\n[^\n]{0,200}+)??"
    rb"(?:%s(?<![A-Za-z0-9])[A-Za-z0-9+/=]{40,}+)++(?:%s(?<![A-Za-z0-9])(?![a-z]++\s*+\Z)[A-Za-z0-9+/=]++(?=\s*+\Z|(?<==)\r?\n))?"
) % (_PREFIX, _PREFIX, _PREFIX)
_PREFIXED_TAIL = rb"(?:[A-Za-z0-9+/=]{60,}\r?\n[^\n]*?)+(?:[A-Za-z0-9+/=]\r?\n[^\n]*?)?" + _KEY_END
# A key whose beginning was cut off, as by `tail`.
_KEY_TAIL = rb"(?:[A-Za-z0-9+/=]{16,}(?:\s|\\[nr])+)+(?:[A-Za-z0-9+/=]+(?:\s|\\[nr])+)?" + _KEY_END
_PUTTY_KEY = rb"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]+\r?\n)+(?:[A-Za-z0-9+/=]+\z)?|[A-Za-z0-9+/=]{16,})"
LONGEST_KEY = 16_384


def _private_key(data: bytes, start: int, end: int) -> Span | None:
    """Match up to the END line, whatever lies between. If there is none, match as far as the text looks like a key."""
    closing = data.find(b"PRIVATE KEY", end, end + LONGEST_KEY)
    has_body = closing >= 0 and cached_regex(rb"[A-Za-z0-9+/]{16}").search(data, end, closing)
    if has_body and (last := cached_regex(_KEY_END).search(data, max(end, closing - 40), closing + 24)):
        return start, last.end()
    bodies = (cached_regex(body).match(data, end) for body in (_KEY_BODY, _PREFIXED_BODY))
    last_byte = max((body.end() for body in bodies if body), default=end)
    return (start, last_byte) if last_byte > end else None


DETECTORS = (
    Detector("secret", _KEY_BEGIN, _private_key, trigger=b"PRIVATE KEY"),
    Detector("secret", _KEY_TAIL, trigger=b"PRIVATE KEY"),
    Detector("secret", _PREFIXED_TAIL, trigger=b"PRIVATE KEY"),
    Detector("secret", _PUTTY_KEY, trigger=b"Private-Lines: "),
)

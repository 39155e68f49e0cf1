"""Secrets recognised by their format: vendor tokens, JWTs and password hashes."""

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex
from guardrails.sensitive.detectors.token_formats import FIXED_LENGTH, FORMATS

_OPEN_ENDED = [shape for vendor, shape in FORMATS.items() if vendor not in FIXED_LENGTH]
_TOKEN = b"|".join(b"%s%s{%d,}" % shape for shape in _OPEN_ENDED)
_TOKEN_START = b"|".join(b"%s%s{%d}" % (prefix, rest, min(length, 8)) for prefix, rest, length in _OPEN_ENDED)
_FIXED_TOKEN = rb"(?:\A|[^\w+/.-])(%s)\b" % b"|".join(b"%s%s{%d}" % FORMATS[vendor] for vendor in FIXED_LENGTH)
_JWT = rb"ey[JA][\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]+)*={0,2}"

_PASSWORD_HASH = rb"\$(?:2[abxy]|[156y]|apr1|argon2(?:id|[id]))\$[\w=,./]{1,40}\$(?:[\w+=,./]{1,64}\$)?[\w+./]{22,}"

# What has a token's prefix but is a name or a blank: `xoxb-your-bot-token`, `s.getElementsByTagNameList`, `sk-xxxx`.
_WORDS = (
    rb"[a-z]+(?:[_.-][a-z]{1,12}){3,}|[a-z]+[_.-]?[a-z]{2,12}(?:[A-Z][a-z]{2,12}){2,}|[A-Za-z]+(?:[_-][A-Z]{2,12}){2,}"
    rb"|xox.-[a-z]{1,12}(?:-[a-z]+)?|.*(?:x{15}|X{15})"
)


def _token(data: bytes, start: int, end: int) -> Span | None:
    token = data[start:end].rstrip(b".")
    if cached_regex(_WORDS).fullmatch(token) or _is_inside_base64(data, start, token):
        return None
    return start, start + len(token)


def _fixed_token(data: bytes, start: int, end: int) -> Span | None:
    """With so short a prefix, a name can fit by chance. It has no digits, and few capitals."""
    token = data[start:end]
    is_name = token.replace(b".", b"").isalpha() and len(cached_regex(rb"[A-Z]").findall(token)) < len(token) / 3.5
    return None if is_name else _token(data, start, end)


def _is_inside_base64(data: bytes, start: int, token: bytes) -> bool:
    """Whether a prefix of letters is only the part of encoded data that follows a symbol such as `+` or `/`."""
    return (
        start > 24
        and token[:6].isalnum()
        and cached_regex(rb"(?=.*[A-Z])(?=.*\d)(?:[A-Za-z0-9+/]{23}[+/]|[\w-]{23}[_-])").fullmatch(
            data, start - 24, start
        )
        is not None
    )


DETECTORS = (
    Detector("secret", b"%s(%s)" % (START, _TOKEN), _token, trigger=b"%s(?:%s)" % (START, _TOKEN_START)),
    Detector("secret", _FIXED_TOKEN, _fixed_token),
    Detector("secret", b"%s(%s)" % (START, _JWT), trigger=START + rb"ey[JA][\w-]+\."),
    # Azure DevOps marks its tokens near the end. In `FORMATS`, so long a prefix would slow down every scan.
    Detector("secret", START + rb"([A-Za-z0-9]{76}AZDO[A-Za-z0-9]{4})\b", trigger=b"AZDO"),
    Detector("secret", _PASSWORD_HASH, trigger=rb"\$(?:2[abxy]|[156y]|apr1|argon2\w+)\$"),
)

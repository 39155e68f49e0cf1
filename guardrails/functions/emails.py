"""Parse the recipients in an email address field.

`email.utils.getaddresses` is not used: depending on the Python version, it drops or invents recipients in malformed
text.
"""

import re
from collections.abc import Iterator

from guardrails.functions.glob import composed

MAX_LENGTH = 1_000_000

_QUOTED = r'"(?:[^"\\\r\n]|\\[^\r\n])*+"'
_TOKEN = re.compile(
    r"(?P<space>[^\S\r\n]++|\r?\n(?=[ \t]))"
    r"|(?P<separator>[,;\r\n])"
    r"|(?P<group>:)"
    r"|<(?P<angled>[^<>\r\n]*+)>"
    r"|(?P<comment>\((?:[^()\\\r\n]|\\[^\r\n]|\([^()\\\r\n]*+\))*+\))"
    rf'|(?P<word>(?:[^\s,;:<>()"\[\]]++|{_QUOTED}|\[[^\[\]\r\n,;<>()"]*+\])++)'
)
_QUOTED_PARTS = re.compile(_QUOTED)
_ADDRESS = re.compile(rf'({_QUOTED}|[^\s,;:<>()"\[\]@\\]++)@([^\s,;:<>()"\[\]@\\]++|\[[\w:.]++\])')
_ASCII_DOMAIN = re.compile(r"[a-z0-9_-]++(?:\.[a-z0-9_-]++)*+|\[.*\]")
# A server may forward `a%b.example@c.example` or `b.example!a@c.example`, and a library may decode `=?…?=`.
_REROUTED = re.compile(r"[@%!,;]|=\?")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def parse_emails(value: object) -> list[dict[str, str]]:
    """`{address, domain}`, in lower case, for every recipient in a string or a list of strings."""
    items = [item for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]
    fields = [item for item in items if isinstance(item, str)]
    if len(fields) != len(items):
        raise ValueError("recipients must be a string or a list of strings")
    if sum(map(len, fields)) > MAX_LENGTH:
        raise ValueError(f"the recipients are longer than {MAX_LENGTH:,} characters")
    return [recipient for field in fields for recipient in _recipients(field)]


def _recipients(field: str) -> Iterator[dict[str, str]]:
    if _CONTROL.search(field):
        raise ValueError("the recipients have a control character")
    words: list[str] = []
    position = 0
    field = field.removeprefix("\ufeff") + ","
    while position < len(field):
        token = _TOKEN.match(field, position)
        if not token:
            raise ValueError("the recipients have an unmatched quote or bracket")
        position = token.end()
        kind = token.lastgroup
        if kind == "word":
            words.append(token[0])
        elif kind == "comment":
            _check_label(token[0])
        elif kind == "separator":
            yield from map(_recipient, words)
            words = []
        elif kind != "space":
            address = (token["angled"] or "").strip().removeprefix("mailto:")
            for word in words:
                _check_label(word)
                if "@" in _QUOTED_PARTS.sub("", word) and word.lower() != address.lower():
                    raise ValueError("a recipient's name looks like another address")
            words = []
            if kind == "angled":
                yield _recipient(address)


def _check_label(text: str) -> None:
    """Reject a display name or comment with both `@` and a separator: a tool that splits on commas would mail it."""
    if "@" in text and ("," in text or ";" in text):
        raise ValueError("a recipient's name holds a list of addresses")


def _recipient(text: str) -> dict[str, str]:
    match = _ADDRESS.fullmatch(text)
    if not match:
        raise ValueError("a recipient is not an address of the form `name@domain`")
    mailbox, domain = composed(match[1].lower()), match[2].removesuffix(".")
    if _REROUTED.search(mailbox):
        raise ValueError("a recipient's address may be forwarded to another domain")
    if re.fullmatch(r'"[\w.+-]+"', mailbox):
        mailbox = mailbox[1:-1]
    if not domain.isascii():
        from guardrails.functions.url import normal_host

        domain = normal_host(domain)
    domain = domain.lower()
    if not _ASCII_DOMAIN.fullmatch(domain):
        raise ValueError("a recipient's domain is not valid")
    return {"address": f"{mailbox}@{domain}", "domain": domain}

"""Secrets that are known by their place in a text: after a name, in a header, in a URL or on a command line."""

from binascii import a2b_base64

from guardrails.sensitive import names
from guardrails.sensitive.detector import START, Detector, Span, before, nearby
from guardrails.sensitive.source import is_code_or_prose

# A value is judged on this many bytes, so that a rejected one costs a bounded time. It is masked to its end.
_JUDGED = 256

_SIGN = rb"""(?:\\*["'`]\]?|\*\*)?[ \t]*(?:=>|:=|[:=]|%3[Dd])"""
_ANNOTATION = rb"[ \t]*(?:str|String|string|&str|bytes|SecretStr)[ \t]*="
_SPACE = rb"""(?:\*\*[ \t])?[ \t]*(?:\r?\n[ \t]*(?=["'][^"'\n]+["'],?\r?\n))?"""
_OPENING = rb"""[bru]?(\\*["'`])"""
_BARE = rb"""(?:(?![,;&][\w.-]{1,40}[=:]|\\+[nr"']|</|\)\]\(|["'`](?!\w))\S)++"""
_SCHEME = rb"(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws) +"


def _value(data: bytes, position: int, limit: int) -> tuple[int, int, bool]:
    """The start and end of the value at `position`, and whether it is quoted."""
    if opening := nearby(_OPENING).match(data, position, limit):
        quote = opening[1]
        if len(quote) > 1:
            inside = rb"(?:(?!(?<!\\)\\{%d}%s)[^\r\n])*+" % (min(len(quote) - 1, 7), quote[-1:])
        else:
            inside = rb"(?:\\.|[^%s\r\n])*+" % quote
        start = opening.end() + 2 * data.startswith(quote * 2, opening.end())
        match = nearby(inside).match(data, start, limit)
        return start, match.end() if match else start, True
    match = nearby(_BARE).match(data, position, limit)
    return position, position + len(match[0].rstrip(b",;)}")) if match else position, False


def _secret_at(data: bytes, position: int, word: bytes, sign: bytes) -> Span | None:
    scheme = nearby(_SCHEME).match(data, position)
    if scheme:
        position = scheme.end()
    start, end, quoted = _value(data, position, position + _JUDGED)
    value = data[start:end]
    if not names.is_secret(word, (scheme[0] if scheme else b"") + value):
        return None
    if quoted:
        # In `input("Password: ")` and `"token=" + token`, the quote closes a string.
        if nearby(rb"[)\],;]+(?:[\s.:]|\Z)|\s*[+%,.]\s|\+\w+\+?\Z").match(value):
            return None
    elif is_code_or_prose(word, sign, value, data[end : end + 24]):
        return None
    elif word == b"cookie" and b"=" in value:
        return _rest(rb"""(?:[^\r\n"'\\]|(?<==)"[^"\s]*")*+""", data, start)
    elif value.isalpha() and not scheme and before(rb"(?:\A|\n)[ \t]*[\w.-]+ ?[:=] ?", data, start):
        # A setting on a line of its own may be several words.
        if words := nearby(rb"[A-Za-z]+(?: \w+)+(?=\r?\n|\Z)").match(data, start):
            return words.span()
    return _value(data, position, len(data))[:2]


def _rest(pattern: bytes, data: bytes, start: int) -> Span | None:
    match = nearby(pattern).match(data, start)
    return match.span() if match else None


def _announced(data: bytes, end: int) -> bytes | None:
    return names.announces(data[max(0, end - names.LONGEST_NAME) : end])


def _assigned(data: bytes, start: int, end: int) -> Span | None:
    """`password=x`, `"password": "x"`, `Authorization: Bearer x`."""
    word = _announced(data, end)
    sign = nearby(b"(?:%s)(?:%s)?%s" % (_SIGN, _ANNOTATION, _SPACE)).match(data, end)
    if not word or not sign or data.startswith((b"=", b":"), sign.end()):
        return None
    # Not a name: `/etc/passwd: denied`, `arn:aws:secretsmanager:…:secret:name`, the user of `//x-access-token:…@host`.
    if sign[0][:1] == b":" and before(rb"/etc/\w+|://[\w-]+|\d:secret", data, end):
        return None
    return _secret_at(data, sign.end(), word, sign[0].lstrip(b"\\\"'`]"))


def _flag(data: bytes, start: int, end: int) -> Span | None:
    """`--password x`."""
    name = data[start:end].rstrip()
    word = names.announces(name)
    if (
        not word
        or name.startswith((b"--no-", b"--ask-"))
        or nearby(rb"[-<>|&]|(?:flag|option|to|or|and|is)\b").match(data, end)
    ):
        return None
    return _secret_at(data, end, word, b"")


def _told(data: bytes, start: int, end: int) -> Span | None:
    """`my password is x`: a sentence, so x must be quoted or unlike a word."""
    first, last, quoted = _value(data, end, end + _JUDGED)
    value = data[first:last]
    if names.is_placeholder(value) or not (quoted or (len(value) >= 4 and nearby(rb"\d|[!@#$%^&]\w").search(value))):
        return None
    first, last, _ = _value(data, end, len(data))
    return first, last if quoted else first + len(data[first:last].rstrip(b"."))


def _element(data: bytes, start: int, end: int) -> Span | None:
    """`<password>x</password>`."""
    name, _, value = data[start:end].partition(b">")
    word = names.announces(name)
    return (end - len(value), end) if word and names.is_secret(word, value) else None


def _given(data: bytes, start: int, end: int) -> Span | None:
    """A value whose place leaves no doubt."""
    first, last, _ = _value(data, start, end)
    return None if names.is_placeholder(data[first:last]) else (first, last)


def _unless_placeholder(data: bytes, start: int, end: int) -> Span | None:
    return None if names.is_placeholder(data[start:end]) else (start, end)


def _url_credentials(data: bytes, start: int, end: int) -> Span | None:
    is_port = nearby(rb"\d{1,5}[?#]").match(data, start)
    return None if is_port else _unless_placeholder(data, start, end)


def _bearer(data: bytes, start: int, end: int) -> Span | None:
    token = data[start:end].rstrip(b".")
    return (start, start + len(token)) if names.is_secret(b"token", token) else None


def _basic(data: bytes, start: int, end: int) -> Span | None:
    encoded = data[start:end].rstrip(b"=")
    decoded = a2b_base64(encoded[: len(encoded) // 4 * 4])
    return (start, end) if nearby(rb"[ -9;-~]*:[ -~]*").fullmatch(decoded) else None


_ARGUMENT = rb"""(?:'[^'\n]+'|"[^"\n]+"|[^\s"'`]+)"""
_SOME_ARGUMENTS = rb"(?: [^\n|;&]*?)? "

DETECTORS = (
    Detector("secret", b"(%s)%s" % (names.ENDING, _SIGN), _assigned),
    Detector("secret", rb"(?:\A|[^\w-])(--?[\w-]*%s[ \t]+)" % names.ENDING, _flag, rb"-[\w-]*%s[ \t]" % names.ENDING),
    Detector("secret", rb"(?i:pass(?:word|phrase|code)|api key|token|\bpin)(?: for(?: \S+){1,3})? (?:is|was|to):? +",
             _told, rb"(?i:pass(?:word|phrase|code)|api key|token|pin) (?:for|is|was|to)"),
    Detector("secret", rb"<([\w:.-]*%s>[^<\n]+)</" % names.ENDING, _element, names.ENDING + b">"),
    Detector("secret", rb"""://[^\s:/?#"'<>\[\]]*:([^\s/"<>]+)@[\w\[${]""", _url_credentials),
    Detector("secret", rb"[?&](?i:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})", trigger=rb"(?i:sig(?:nature)?)="),
    Detector("secret", START + rb"(?i:bearer)(?: +|%20)([\w.~+/|=-]{8,})", _bearer, rb"(?i:bearer)[ %]"),
    Detector("secret", rb"\b(?i:basic) +([A-Za-z0-9+/]{8,}=*)", _basic),
    Detector("secret", rb"""\bcurl%s(?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"']+)""" % _SOME_ARGUMENTS, _unless_placeholder,
             rb" (?:-u ?|--user[ =])\S*:"),
    Detector("secret", rb"\b(?:mysql|mysqldump|mysqladmin|mariadb)%s-p(%s)" % (_SOME_ARGUMENTS, _ARGUMENT), _given,
             rb"(?:mysql\w*|mariadb) "),
    Detector("secret", rb"\bsshpass -p ?(%s)" % _ARGUMENT, _given, b"sshpass -p"),
    Detector("secret", rb"\b(?:docker|podman|az) login%s-p (%s)" % (_SOME_ARGUMENTS, _ARGUMENT), _given, b"(?:docker|podman|az) login "),
    Detector("secret", rb"\bredis-cli%s-a (%s)" % (_SOME_ARGUMENTS, _ARGUMENT), _given, b"redis-cli "),
    Detector("secret", rb"\b(?:PASSWORD|IDENTIFIED BY|(?i:with password)) ('[^'\n]+')", _given, rb"(?i:password|by) '"),
    Detector("secret", rb"\bmachine \S+\s+login \S+\s+password +(\S+)", _given, rb"\slogin \S+\s+password "),
)  # fmt: skip

"""Secrets that follow their name in a text: `password=x`, `--token x`, `my password is x`."""

from guardrails.sensitive.detectors import secret_names
from guardrails.sensitive.detectors.base import PROSE, Detector, Span, cached_regex, match_before
from guardrails.sensitive.detectors.source_code import is_code_or_prose

# Only this many bytes of a value are checked, so that rejecting one takes bounded time. A secret is masked in full.
_MAX_CHECKED_BYTES = 128

_SIGN = rb"""(?:\\*["'`]\]?|\*\*)?[ \t]*(?:=>|:=|[:=]|%3[Dd])"""
_ANNOTATION = rb"[ \t]*(?:str|String|string|&str|bytes|SecretStr|Final(?:\[str\])?|Optional\[str\]|str \| None)[ \t]*="
# The value may be on the next line, if it is alone there and does not look like a statement or another setting.
_ALONE = rb"""(?:["'][^"'\n]+["'],?|(?=\S*[\dA-Z])[\w+/!@#$%^&-]{6,}=*)\r?(?:\n|\Z)"""
_SPACE = rb"(?:\*\*[ \t])?[ \t]*+(?:\r?\n[ \t]*+(?=%s))?" % _ALONE
_ASSIGNMENT = b"(?:%s)(?:%s)?%s" % (_SIGN, _ANNOTATION, _SPACE)
_OPENING = rb"""[bruf]?(\\*["'`])"""
_BARE = rb"""(?:[^\s,;&\\<)"'`]++|(?![,;&](?:[A-Za-z_][\w.-]{1,40}[=:]|[a-z]=)|\\+[nr"']|</|\)\]\(|["'`](?!\w))\S)++"""
_YAML_BLOCK = rb"[|>][+-]?\r?\n( ++)(\S[^\r\n]*+(?:\r?\n\1[^\r\n]*+)*+)"
# In an env file the value is the rest of the line, including any punctuation.
_ENV_NAME = rb"(?:\A|\n|export |- )[A-Z][A-Z0-9_]*"
_ENV_VALUE = rb"""=(?!\$[({]|<%[= -]|\$[A-Z_]+[;&/]|\[REDACTED:)([^\s"'`\\]{1,256}+)(?=\s|\Z)"""
_PAIR_GAP = rb"""["'](?:, ?| value=)| +"""
_CLASS_NAME = rb"(?:[A-Z]{1,6}[a-z]{2,}+)++[A-Z]*"
_UP_TO_PROSE = rb".*(?=%s)" % PROSE
_FOUR_WORDS = rb" [A-Za-z']++ [A-Za-z']++ [A-Za-z']++ [A-Za-z]"  # far quicker to rule out than `PROSE`
# These are not assignments: `/etc/passwd: denied`, the user in `//x-access-token:…@host`, the `…:secret:name` of an
# ARN, and a CloudFormation type.
_NOT_A_NAME = rb"""/(?:etc/\w+|(?<=:/)/[\w-]+):\Z|:(?<=[\d*}]:)secret:\Z|:(?<=AWS:):\w+::\w+["']\Z"""
# What follows an option in a sentence about it.
_ABOUT_A_FLAG = (
    rb"[-<>|&]|(?:flag|option|to|or|and|is)\b"
    rb"|(?:argument|parameter|requires|must|cannot|can|was|will|with|when|for|if) "
)
_MASKED = rb"""\[REDACTED:secret\]\s|"\[REDACTED:secret\]"[\s,}]"""


def _value(data: bytes, position: int, limit: int) -> tuple[int, int, bool]:
    """The start and end of the value at `position`, and whether it is quoted."""
    if opening := cached_regex(_OPENING).match(data, position, limit):
        quote = opening[1]
        if len(quote) > 1:
            inside = rb"(?:(?!(?<!\\)\\{%d}%s)[^\r\n])*+" % (min(len(quote) - 1, 7), quote[-1:])
        else:
            inside = rb"(?:\\.|[^%s\r\n])*+" % quote
        start = opening.end() + 2 * data.startswith(quote * 2, opening.end())
        match = cached_regex(inside).match(data, start, limit)
        return start, match.end() if match else start, True
    match = cached_regex(_BARE).match(data, position, limit)
    return position, position + len(match[0].rstrip(b",;)}")) if match else position, False


def _line_before(data: bytes, end: int) -> bytes:
    line = data[max(0, end - 120) : end].rpartition(b"\n")[2]
    prose = (not line.isascii() or cached_regex(_FOUR_WORDS).search(line)) and cached_regex(_UP_TO_PROSE).match(line)
    return line[prose.end() :] if prose else line


def _repeats_name(before: bytes, value: bytes) -> bool:
    """Whether a constant only spells its own name, as in `ACCESS_TOKEN = "accessToken"`."""
    letters = value.translate(None, b"_-. ").lower()
    name = cached_regex(rb"[\w.-]*").match(before.rstrip(b"\\\"'] ")[::-1])
    if not (name and letters.isalpha()):
        return False
    spelled = name[0][::-1].translate(None, b"_-.").lower()
    shorter, longer = sorted((spelled, letters), key=len)
    return spelled == letters or (len(shorter) > len("password") and shorter in longer and b"-" not in value)


def _secret_at(data: bytes, position: int, word: bytes, sign: bytes, before: bytes = b"") -> Span | None:
    scheme = cached_regex(secret_names.SCHEME).match(data, position)
    if scheme:
        position = scheme.end()
    start, end, quoted = _value(data, position, position + _MAX_CHECKED_BYTES)
    value = data[start:end]
    if not secret_names.is_secret(word, (scheme[0] if scheme else b"") + value):
        return None
    if quoted:
        # In `input("Password: ")` and `"token=" + token`, the quote closes a string.
        if cached_regex(rb"[)\],;]+(?:[\s.:]|\Z)|\s*[+%,.]\s|\+\w+\+?\Z").match(value):
            return None
        # In `a 'Cookie:' header`, too. And `":".join(…)` is a separator.
        if (
            (data.startswith(b"f", position) and b"{" in value)
            or _repeats_name(before, value)
            or (value[:1] == b" " and sign == sign.strip())
            or data.startswith(b".join(", end + 1)
        ):
            return None
    elif (before[:1] == b" " and _repeats_name(before, value)) or is_code_or_prose(
        word, sign, value, before, data[end : end + 40].partition(b"\n")[0]
    ):
        return None
    elif word in (b"cookie", b"cookies") and b"=" in value:
        return _rest(rb"""(?:[^\r\n"'\\]|(?<==)"[^"\s]*")*+""", data, start)
    elif value.isalpha() and not scheme and match_before(rb"(?:\A|\n)[ \t]*[\w.-]+ ?[:=] ?", data, start):
        # A setting on a line of its own may be several words.
        return _rest(rb"[A-Za-z]+(?: \w+)+(?=\r?\n|\Z)", data, start) or _value(data, position, len(data))[:2]
    return _value(data, position, len(data))[:2]


def _rest(pattern: bytes, data: bytes, start: int) -> Span | None:
    match = cached_regex(pattern).match(data, start)
    return match.span() if match else None


def _assigned(data: bytes, start: int, end: int) -> Span | None:
    """`password=x`, `"password": "x"`, `Authorization: Bearer x`."""
    sign = cached_regex(_ASSIGNMENT).match(data, end)
    if not sign or cached_regex(_MASKED).match(data, sign.end()):
        return None
    word = secret_names.secret_word(data[max(0, end - secret_names.LONGEST_NAME) : end])
    if not word:
        return None
    is_plain = word in (secret_names.PASSWORD, secret_names.KEY)
    if (
        is_plain
        and not data[end - 1 : end].islower()
        and (line := cached_regex(_ENV_VALUE).match(data, end))
        and match_before(_ENV_NAME, data, end, secret_names.LONGEST_NAME)
    ):
        return line.span(1) if secret_names.is_secret(word, line[1]) else None
    if data[sign.end() - 1 : sign.end() + 1] in (b"==", b"::"):
        return None
    if b":" in sign[0] and cached_regex(_NOT_A_NAME).search(data, max(0, end - 80), end + 1):
        return None
    before, position = _line_before(data, end), sign.end()
    # In the shell's `${PASSWORD:-x}`, x is a default value. After `:?` or `:+`, it is a message or a flag.
    if sign[0] == b":" and b"${" in before and cached_regex(rb"\$\{\w+\Z").search(before):
        default = cached_regex(rb"""[-=]["']?([^\s}"'$]+)""").match(data, position)
        return default.span(1) if default and secret_names.is_secret(word, default[1]) else None
    if is_plain and (block := cached_regex(_YAML_BLOCK).match(data, position)):
        return None if secret_names.is_placeholder(block[2]) else block.span(2)
    return _secret_at(data, position, word, sign[0].lstrip(b"\\\"'`]"), before)


def _flag(data: bytes, start: int, end: int) -> Span | None:
    """`--password x`."""
    name = data[start:end].rstrip()
    word = secret_names.secret_word(name)
    if not word or name.startswith((b"--no-", b"--ask-")) or cached_regex(_ABOUT_A_FLAG).match(data, end):
        return None
    return _secret_at(data, end, word, b"")


def _paired(data: bytes, start: int, end: int) -> Span | None:
    """`define("DB_PASSWORD", "x")`, `key="ApiKey" value="x"`, `ENV API_TOKEN x`: x must not be another name."""
    word = secret_names.secret_word(data[start:end])
    gap = cached_regex(_PAIR_GAP).match(data, end)
    if word not in (secret_names.PASSWORD, secret_names.KEY) or not gap:
        return None
    if gap[0].strip() and not data.startswith((b'"', b"'"), gap.end()):
        return None
    span = _secret_at(data, gap.end(), word, b" = ")
    value = data[span[0] : span[1]] if span else b""
    return span if secret_names.looks_generated(value) and not cached_regex(_CLASS_NAME).fullmatch(value) else None


def _in_sentence(data: bytes, start: int, end: int) -> Span | None:
    """`my password is x`. In a sentence, x counts only if it is quoted or does not look like a word."""
    first, last, quoted = _value(data, end, end + _MAX_CHECKED_BYTES)
    value = data[first:last]
    if secret_names.is_placeholder(value) or not (
        quoted or (len(value) >= 4 and cached_regex(rb"\d|[!@#$%^&]\w").search(value))
    ):
        return None
    if b"token" in data[start:end].lower() and (b"Token" in value or not secret_names.is_secret(b"token", value)):
        return None
    if data.startswith(b"`", end) and cached_regex(rb"[a-z_]+(?:\.[a-z_]+)+").fullmatch(value):
        return None  # the name of a setting
    first, last, _ = _value(data, end, len(data))
    return first, last if quoted else first + len(data[first:last].rstrip(b"."))


def _element(data: bytes, start: int, end: int) -> Span | None:
    """`<password>x</password>`."""
    name, _, value = data[start:end].partition(b">")
    word = secret_names.secret_word(name)
    return (end - len(value), end) if word and secret_names.is_secret(word, value) else None


_FLAG = rb"-[\w-]*%s[ \t]+" % secret_names.ENDING
_SPOKEN_NAME = rb"(?i:pass(?:word|phrase|code)|api key|token|\bpin)"
_IN_SENTENCE = _SPOKEN_NAME + rb"(?:(?: for(?: \S+){1,3})? (?:is|was|to):?| for(?: \S+){1,3}:) +"
_SETTER = rb"\b(?:ENV|set|setx|setenv) "
_PAIR = rb"""(?:[(=]["']|%s)([\w.-]*%s)(?:%s)""" % (_SETTER, secret_names.ENDING, _PAIR_GAP)
_PAIR_TRIGGER = rb"""%s["'](?:,| value=)|%s[\w.-]*%s """ % (secret_names.ENDING, _SETTER, secret_names.ENDING)

DETECTORS = (
    Detector("secret", b"(%s)%s" % (secret_names.ENDING, _SIGN), _assigned),
    Detector("secret", rb"(?:\A|[^\w-])(%s)" % _FLAG, _flag, _FLAG),
    Detector("secret", _IN_SENTENCE, _in_sentence, _SPOKEN_NAME + b" (?:for|is|was|to)"),
    Detector("secret", _PAIR, _paired, _PAIR_TRIGGER),
    Detector("secret", rb"<([\w:.-]*%s>[^<\n]+)</" % secret_names.ENDING, _element, secret_names.ENDING + b">"),
)

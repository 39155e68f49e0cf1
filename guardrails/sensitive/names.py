"""Which names announce a secret (`password`, `apiKey`), and which values under them are not one (`$TOKEN`)."""

from guardrails.sensitive.detector import nearby

# Anything under one of these is a secret.
_CERTAIN = (
    rb"pass(?:words?|wd|phrase|code|wort)(?:[_-]?(?:hash|confirm|confirmation|\d))?|[_.-]secret|secret[_-]?key[_-]?base"
    rb"|(?:api|access|secret|private|signing|encryption|auth|licen[cs]e|master|account|subscription|app|admin|role)"
    rb"[_. -]?keys?|(?:client|app|api|jwt)secret|(?:access|refresh|auth|api|bearer|session|bot)[_ -]?token"
    rb"|(?:db|smtp|mail|user|admin|root|redis|mysql|ftp|ssh)[_-]?(?:pass|pwd?)|cv[vc]2?"
)
# These are everyday words too, so the value must not read as one.
_LIKELY = rb"secrets?|token|authorization|credentials?|cookie"
# And these count only as a whole word: not in `bypass`, `oauth` or `spin`.
_SHORT = rb"pass|pwd|auth|pin|otp"

# How every such name ends.
ENDING = rb"(?i:%s|%s|%s)" % (_CERTAIN, _LIKELY, _SHORT)
LONGEST_NAME = 64

_NOT_SECRET = (
    rb"(?i)(?:(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency|cancel"
    rb"|cancellation|max|min|per|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask)[_ -]?token"
    rb"|(?:\b|_)(?:has|is|use|show|require|requires|needs)[_-]\w+)\Z"
)
_PLACEHOLDER = (
    rb"(?is)\s*(?:(?:bearer|basic|token) +)?(?:|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$[a-z]+[A-Z][A-Za-z]+)|\$\d|\$env:\w+"
    rb"|\$\{[^}]*\}+|\$\(.*\)|#?\{\{.*\}\}|#?\{[\w.\[\]'()]*\}|<[\w .-]+>|%\w+%|%(?:\(\w+\))?s|\[REDACTED(?::\w+)?\]"
    rb"|\*+|x{3,}|\.{3,}|[?-]|(?:\xe2\x80[\xa2\xa6])+|[a-z_-]{2,8}(?:\.{3}|\xe2\x80\xa6)|your[_ -][a-z_ -]+|redacted"
    rb"|none|null|nil|undefined|true|false|n/a|string|required|optional)\s*"
)
_EVERYDAY = rb"(?s)[A-Z]{1,12}|[A-Za-z][a-z]{0,15}(?:[ _-][A-Za-z][a-z]{0,15})*[.!?]?|.{1,5}|[~.]?/[\w./ -]*"


def announces(name: bytes) -> bytes | None:
    """The ending, in lower case, by which `name` announces a secret, if it does."""
    name = name[-LONGEST_NAME:]
    match = nearby(rb"(?i:%s|%s)\Z|(?:(?<![A-Za-z])(?i:%s)|(?<=[a-z])(?=[A-Z])(?i:%s))\Z" % _ENDINGS).search(name)
    return match[0].lower() if match and not nearby(_NOT_SECRET).search(name) else None


_ENDINGS = (_CERTAIN, _LIKELY, _SHORT, _SHORT)


def is_certain(ending: bytes) -> bool:
    return nearby(_CERTAIN).fullmatch(ending) is not None


def is_placeholder(value: bytes) -> bool:
    return len(value) <= 200 and nearby(_PLACEHOLDER).fullmatch(value) is not None


def is_secret(ending: bytes, value: bytes) -> bool:
    """Whether `value`, under a name with this ending, is a secret."""
    if is_placeholder(value):
        return False
    if ending in (b"pin", b"otp"):
        return value.isdigit() and len(value) >= 4
    if is_certain(ending) or nearby(rb"(?i)(?:bearer|basic|token) \S+\Z").match(value):
        return True
    return not nearby(_EVERYDAY).fullmatch(value)

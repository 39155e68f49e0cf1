"""Which names indicate a secret (`password`, `apiKey`), and which values under them are not secrets (`$TOKEN`)."""

from functools import lru_cache

from guardrails.sensitive.detectors.base import cached_regex, searcher

# Any value under one of these names is a secret.
_PASSWORD = (
    rb"pass(?:words?|wd|phrase|code|wort)|kennwort|contrase(?:n|\xc3\xb1)a|mot de passe"
    rb"|(?:db|smtp|mail|user|admin|root|redis|mysql|ftp|ssh)[_-]?(?:pass|pwd?)"
)
_CERTAIN = (
    rb"[_.-]secret|(?-i:SECRET|_TOKEN)|(?:client|app|api|jwt)secret"
    rb"|(?:api|access|secret|private|signing|encryption|auth|licen[cs]e|master|account|subscription|app|admin|role"
    rb"|client)[_. -]?keys?|(?:access|refresh|auth|api|bearer|session|bot)[_ -]?token"
    rb"|cv[vc]|(?:seed|recovery|mnemonic)[_ -]?phrase|(?:security|secret)[_ -]?answer"
)
# These are also everyday words, so the value counts only if it does not look like ordinary text.
_LIKELY = rb"secrets?|token|authorization|credentials?|cookies?|mnemonic|(?-i:_KEY)"
# These count only as whole words: not in `bypass`, `oauth` or `spin`.
_SHORT = rb"pass|pwd?|psk|auth|pin|otp"
# Optional suffixes, as in `API_KEY_PROD`.
_VARIANT = (
    rb"(?:[_-]?(?:\d|prod|dev|staging|live|new|old|value|string|data|base|base64|b64|hash|confirm|confirmation))?"
)

# Matches the end of any name that indicates a secret.
ENDING = rb"(?i:(?:%s|%s|%s)%s|%s)" % (_PASSWORD, _CERTAIN, _LIKELY, _VARIANT, _SHORT)
LONGEST_NAME = 64

# A selector or description of a form's field for a password: `#password`, `input[name="passwd"]`, `Password field`.
FIELD_WORD = rb"(?i:pass(?:word|wd|phrase|code)|pwd)"
PASSWORD_FIELD = (
    rb"""(?i:[^\n]{0,80}%s(?:[ _-]?(?:field|input|box|text ?box|confirm|confirmation|\d))*(?:\\?["']|[\]):*])*)"""
    % FIELD_WORD
)

_WORDS = rb"(?i)(?:(%s)|(%s)|(%s))%s|(%s)" % (_PASSWORD, _CERTAIN, _LIKELY, _VARIANT, _SHORT)
_AT_END = ENDING + rb"\z"
_WORD_START = rb"(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])"
_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-. \xc3\xb1"
_NOT_SECRET = (
    rb"(?i)(?:(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency|cancel"
    rb"|cancellation|max|min|per|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask"
    rb"|progress|resumption|publickey|public_key)[_ -]?token"
    rb"|(?:pub|public|publishable|cache|idempotency|object|s3|partition|primary|sort|site)_key|with(?:credentials|xsrftoken)"
    rb"|(?:\b|_)(?:has|is|use|show|hide|require|requires|needs|allow|forgot|random)[_-]\w+)\z"
)
_PLACEHOLDER = (
    rb"(?is)\s*(?:(?:bearer|basic|token) +)?(?:|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$[a-z]+[A-Z][A-Za-z]+)|\$\d"
    rb"|\$env:\w+|\$\{[^}]*\}+|\$\(.*\)"
    rb"|\$\{\w+:?\?.*|<%[=-]?(?: .*|\w+[.\[].*)?|<\?(?:=|php).*|#?\{\{.*\}\}"
    rb"|#?\{[\w.\[\]'()!]*\}|\{\d|\{\w*![rs]|\{\}:\{\}|<[\w .-]+>|%\w+%|%(?:\(\w+\))?s(?::%s|_[a-z_]+)?"
    rb"|\[REDACTED(?::\w+)?\]|\*+|x{3,}|\.{3,}|[?-]|(?:\xe2\x80[\xa2\xa6])+|[a-z_-]{2,8}(?:=?\.{3}|\xe2\x80\xa6)"
    rb"|[a-z_-]{1,12}[_-](?:\*{3,}|x{3,})"
    rb"|your[_ -][a-z_ -]+|redacted"
    rb"|(?-i:[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD))|none|null|nil|undefined|true|false|n/a|string|required|optional"
    rb"|yes|no|on|off|enabled|disabled|:?\*{3,}|(?:\$\{[^}]*\}|<\w+>|\{\w+\})(?:[:@ .=](?:\$\{.*|<\w+>|\{\w+\}))+)\s*"
)
_EVERYDAY = (
    rb"(?s)[A-Za-z][a-z]{0,15}(?:(?:[ _-][A-Za-z]|[A-Z][a-z]{2})[a-z]{0,15})*+[.!?]?"
    rb"|.{1,5}|#[0-9A-Fa-f]{6}|[A-Z]{1,12}(?:_[A-Z]{1,12})*"
)
# Values that are about a secret, or about something else with the same name: a package's version, an endpoint, a
# template, a call, the name of a hash, and a label or message.
_VERSION = rb"(?:[\^~]|[<>=~!]=?|npm:[\w@/-]+@\^?)? ?v?\d{1,4}\.[\dx*]{1,4}(?:\.[\dx*]{1,5})(?:[-+][\w.]{1,24})?"
_NOT_A_VALUE = (
    rb"(?s)(?:%s(?: \|\| | - | |, ?|\Z)|(?:[\^~]|[<>]=?) ?\d{1,3}(?:\.[\dx]{1,3})?(?: \|\| | |\Z))+"
    rb"|(?:workspace|catalog):.*|/\^.*|[a-z]+(?:[_.][a-z]+)+\(\)|(?i:sha-?(?:1|256|384|512)|md5|[bs]crypt)"
    rb"|https?://(?!.*[A-Za-z0-9]{20})[\w.:/{}$%%-]+|(?:[A-Za-z]+ )?\$\{[\w.]+[(.].*"
    rb"|(?:Password|Passphrase|Passwort|Token|Secret):?"
    rb"|(?=\D*\Z)(?:(?:[A-Z\x80-\xff]\S*+)(?: \S++){2,}(?<=[a-z][.?])|(?=\S+ \S)(?:[A-Z\x80-\xff].*?|\w+ (?=must ))?"
    rb"(?i:\b(?:pass(?:words?|phrase|wort)|token|api key|(?:is|are) required|invalid|must|cannot)\b).*)"
) % _VERSION
# Under an everyday name, these are a pattern, a grammar rule, a format, a phrase or a word in another script.
_NOT_A_TOKEN = (
    rb"(?s)[\[({^<*].*|\.[a-z_.]+|[\w-]{1,15}=|\d\*.*|.*\\[wWdDsSb].*|[^=]*\s.*|[\w./-]+\.(?:[cm]?js|ts|json|py)"
    rb"|[\x80-\xff]+"
)
# Keys and tokens are issued, so one that is made of words such as these stands in for a real one.
_DUMMY = (
    rb"(?i)(?:bearer )?(?:(?:[a-z]{1,12}[_/-]){0,3}(?:test|dummy|fake|mock|example|sample)(?:[_-][a-z]{1,12}){0,4}"
    rb"|(?:(?!secret)[a-z]{1,12}[_/-]){0,5}(?:key|token|tok)(?:[_-]\d{1,3})?|(?-i:[A-Z]{2,6}(?:-[A-Z]{2,6})?))"
)
SCHEME = rb"(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws) +"
_WITH_SCHEME = SCHEME + rb"\S+"
_RANDOM_RUN = rb"[a-z]\d+[A-Z]|[A-Z]\d+[a-z]|\d[a-z]+\d+[a-z]"
_PATH = rb"(?:[~.]?/|[A-Z]:\\)(?![A-Za-z0-9]{24})[\w./\\ -]*"


PASSWORD = b"password"
KEY = b"key"


def secret_word(name: bytes) -> bytes | None:
    """Return the word in `name` that indicates a secret, if any.

    `PASSWORD` and `KEY` each represent a group of words.
    """
    name = name[-LONGEST_NAME:]
    return _secret_word(name[len(name.rstrip(_NAME_BYTES)) :])


@lru_cache(maxsize=1024)
def _secret_word(name: bytes) -> bytes | None:
    start = searcher(_AT_END)(name, 0, len(name))[0][0]
    match = cached_regex(_WORDS).fullmatch(name, start) if start >= 0 else None
    if not match or (match[4] and not cached_regex(_WORD_START).match(name, start)):
        return None
    if searcher(_NOT_SECRET)(name, 0, len(name))[0][0] >= 0:
        return None
    return PASSWORD if match[1] else KEY if match[2] else (match[3] or match[4]).lower()


def is_placeholder(value: bytes) -> bool:
    return len(value) <= 200 and cached_regex(_PLACEHOLDER).fullmatch(value) is not None


def looks_generated(value: bytes) -> bool:
    return (
        len(value) >= 6 and cached_regex(rb"\d|[!@#$%^&]\w|(?:[a-z][A-Z]{2}|[A-Z][a-z][A-Z])").search(value) is not None
    )


def is_secret(word: bytes, value: bytes, *, is_key: bool = False) -> bool:
    """Whether `value` is a secret, given the `word` that `secret_word` found in its name.

    `is_key` means that the name is a map key, and so cannot be part of a sentence.
    """
    if is_placeholder(value) or (len(value) <= 300 and cached_regex(_NOT_A_VALUE).fullmatch(value)):
        return False
    if word == PASSWORD:
        return True
    if word == KEY:
        return len(value) > 2 and not cached_regex(_DUMMY).fullmatch(value)
    if word in (b"pin", b"otp"):
        return value.isdigit() and len(value) >= 4
    if word == b"mnemonic":
        return len(value.split()) >= 12
    if word == b"_key":
        return (
            len(value) >= 16 and cached_regex(rb"(?=.*\d)(?=.*[A-Za-z0-9]{8})[\w+/=:-]+").fullmatch(value) is not None
        )
    if cached_regex(_PATH).fullmatch(value) or cached_regex(_DUMMY).fullmatch(value):
        return False
    if is_key and word in (b"secret", b"pass", b"pwd", b"psk", b"authorization"):
        return True
    if cached_regex(_WITH_SCHEME).fullmatch(value):
        return value[:6].lower() in (b"bearer", b"basic ") or not cached_regex(_EVERYDAY).fullmatch(value)
    if cached_regex(_EVERYDAY).fullmatch(value):
        return False
    return not cached_regex(_NOT_A_TOKEN).fullmatch(value) or cached_regex(_RANDOM_RUN).search(value) is not None

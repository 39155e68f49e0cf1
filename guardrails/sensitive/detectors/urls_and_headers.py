"""Secrets that have a fixed place in a URL, a header, a well-known command or a statement."""

from binascii import a2b_base64

from guardrails.sensitive.detectors import secret_names
from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex

_ARGUMENT = rb"""('[^'\n]+'|"[^"\n]+"|[^\s"'`]+)"""
_PIPED = rb"""('[^'\n]+'|"[^"\n]+"|[^\s"'`|]+)"""
_SOME_ARGUMENTS = rb"(?: [^\n|;&]*?)? "
_READS_PASSWORD = (
    rb"(?:sudo(?: -\w+)* (?:-[A-Za-z]*S|--stdin)|[^\n|;&]*--(?:password-stdin|with-token)|passwd --stdin|kinit)"
)
_FIELD = secret_names.FIELD_WORD + rb"(?i:[ _-]?(?:field|input|box|textbox))?(?:\\?[\"']|[\])])*"
_EXAMPLE_LOGIN = rb"(?i)password@|(?:(?<=/user:)|(?<=/:))pass@|(?<=/scott:)tiger@"
_DATABASE = rb"\b(?:postgres|postgresql|mysql|mongodb|rediss?|amqps?)(?:\+\w+)?"


def _unless_placeholder(data: bytes, start: int, end: int) -> Span | None:
    if data[start] in b"\"'":
        start, end = start + 1, end - (data[end - 1] == data[start])
    return None if secret_names.is_placeholder(data[start:end]) else (start, end)


def _url_password(data: bytes, start: int, end: int) -> Span | None:
    is_port = cached_regex(rb"\d{1,5}[?#]").match(data, start)
    is_example = cached_regex(_EXAMPLE_LOGIN).match(data, start)
    return None if is_port or is_example else _unless_placeholder(data, start, end)


def _bearer(data: bytes, start: int, end: int) -> Span | None:
    token = data[start:end].rstrip(b".")
    return (start, start + len(token)) if secret_names.is_secret(b"token", token) else None


def _basic(data: bytes, start: int, end: int) -> Span | None:
    encoded = data[start:end].rstrip(b"=")
    decoded = a2b_base64(encoded[: len(encoded) // 4 * 4])
    return (start, end) if cached_regex(rb"[ -9;-~]*:[ -~]*").fullmatch(decoded) else None


def _if_generated(data: bytes, start: int, end: int) -> Span | None:
    value = data[start:end]
    return (start, end) if secret_names.looks_generated(value) and not secret_names.is_placeholder(value) else None


def _typed(data: bytes, start: int, end: int) -> Span | None:
    return (start, end) if secret_names.is_secret(secret_names.PASSWORD, data[start:end]) else None


def _fixed_position(pattern: bytes, trigger: bytes | None = None) -> Detector:
    return Detector("secret", pattern, _unless_placeholder, trigger)


def _option(program: bytes, option: bytes) -> Detector:
    return _fixed_position(rb"\b(?:%s)%s%s%s" % (program, _SOME_ARGUMENTS, option, _ARGUMENT), b"(?:%s) " % program)


DETECTORS = (
    Detector("secret", rb"""://[^\s:/?#"'<>\[\]]*:([^\s/"<>]+)@[\w\[${]""", _url_password),
    # A slash is not valid in a URL's password, but people paste in generated passwords that contain one.
    _fixed_position(_DATABASE + rb"://[\w.-]*:(\d*[A-Za-z+][\w+=]*/[\w+/=]*)@\w", rb"://[\w.-]*:[\w+/=]+@"),
    _fixed_position(rb"://([A-Za-z0-9]{24,})(?::|:x-oauth-basic)?@\w"),
    _fixed_position(
        rb"[?&](?i:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})", rb"(?i:sig(?:nature)?)="
    ),
    Detector(
        "secret", rb"[?&](?:key|appid|code)=([A-Za-z0-9]{24}[\w%.~-]*)", _if_generated, rb"[?&](?:key|appid|code)="
    ),
    Detector("secret", rb"""\.login\([^,()\n]+, ?["']([^"'\n]+)["']\)""", _if_generated, rb"\.login\("),
    Detector("secret", rb"(?i:password) - (\S+)", _if_generated, rb"(?i:password) - "),
    Detector("secret", START + rb"(?i:bearer)(?: +|%20)([\w.~+/|=-]{8,})", _bearer, rb"(?i:bearer)[ %]"),
    Detector("secret", rb"\b(?i:basic) +([A-Za-z0-9+/]{8,}=*)", _basic, rb"(?i:basic) +[A-Za-z0-9+/][a-z]*[A-Z0-9+/]"),
    _fixed_position(rb"""(?:\bauth=|BasicAuth|DigestAuth)\(["'][^"'\n]*["'], ?["']([^"'\n]+)["']""", rb"[aA]uth=?\("),
    _fixed_position(
        rb"""\bcurl%s(?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"']+)""" % _SOME_ARGUMENTS, rb" -(?:u|-user) ?\S*:"
    ),
    _option(b"mysql|mysqldump|mysqladmin|mariadb", b"-p"),
    _option(b"(?:docker|podman|az) login", b"-p "),
    _option(b"redis-cli", b"-a "),
    _fixed_position(rb"\bhtpasswd -[A-Za-z]*b[A-Za-z]* \S+ \S+ ([^\s|;&<>][^\s\"'`]*)", b"htpasswd -"),
    _fixed_position(rb"""\becho ["']?[\w.-]+:([^\s"'|]+)["']? ?\| ?(?:sudo )?chpasswd""", b"chpasswd"),
    _fixed_position(
        rb"""\b(?:echo(?: -[ne]+)?|printf(?: ["']%%s(?:\\n)?["'])?) %s ?\| ?%s""" % (_PIPED, _READS_PASSWORD),
        rb"\| ?" + _READS_PASSWORD,
    ),
    _fixed_position(rb"%s[^\n|;&<]*<<< ?%s" % (_READS_PASSWORD, _ARGUMENT), rb"(?:sudo|-stdin|-token|kinit).*<<<"),
    # Connection strings with no scheme: Go's MySQL driver, a bare host and port, and Oracle.
    _fixed_position(
        rb"""\b[\w.-]+:([^\s"'/:][^\s"']*)@(?:tcp[46]?|unix|cloudsql)\(""", rb"@(?:tcp[46]?|unix|cloudsql)\("
    ),
    _fixed_position(
        rb"""(?:\A|[\s"'=])[\w.-]+:([^\s"'/:@]+)@(?:\([\w.:-]+\)|[\w.-]+:\d{2,5})?/\w""",
        rb"@(?:\([\w.:-]+\)|[\w.-]+:\d+)?/\w",
    ),
    _fixed_position(
        rb"""(?:jdbc:oracle:\w+:|\b(?:sqlplus|expdp|impdp|rman)(?: -\w+| target)* )\w+/([^\s"'@]+)@""",
        rb"jdbc:oracle:|sqlplus |[a-z]{2}pdp |\brman ",
    ),
    # What a browser tool types into a password field, as JSON text or as a call.
    Detector(
        "secret",
        rb"""["'](?:selector|locator|element|field|label)["']: ?["'][^\n,]*%s["'],\s*"""
        rb"""(?:["']ref["']: ?["']\w+["'],\s*)?"""
        rb"""["'](?:text|value)["']: ?["']((?:[^"'\\\n]|\\.)+)""" % _FIELD,
        _typed,
        _FIELD + rb"""["'],""",
    ),
    Detector(
        "secret",
        rb"""(?:\.(?:fill|type)\(["'][^\n,]*%s["'], ?|%s\)\.(?:fill|type|send_keys|sendKeys)\()["']([^"'\n]+)"""
        % (_FIELD, _FIELD),
        _typed,
        rb"\.(?:fill|type|send_keys|sendKeys)\(",
    ),
    _fixed_position(rb":_authToken +" + _ARGUMENT, b":_authToken "),
    _fixed_position(rb"\bsshpass -p ?" + _ARGUMENT, b"sshpass -p"),
    _fixed_position(rb"\b(?:PASSWORD|IDENTIFIED BY|(?i:with password)) ('[^'\n]+')", rb"(?i:password|by) '"),
    _fixed_position(rb"\bmachine \S+\s+login \S+\s+password +([^\s{]\S*)", rb"\slogin \S+\s+password "),
    _fixed_position(rb"(?i:(?:verification|security|one-time|login|2fa) code)(?: is:?|:) +(\d{4,8})\b"),
)

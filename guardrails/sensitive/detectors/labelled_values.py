"""Personal data that is recognised only by its label: `phone: 5550142`, `{"ssn": 536901234}`, a mistyped IBAN."""

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex

_NUMBER = rb"(?:[ _-]?(?:numbers?|num|no\.?|nr\.?))?"
# For each kind: a pattern for the end of its label, and a pattern for its value.
LABELS = {
    "card": (rb"(?i:(?:credit|debit)[ _-]?card%s|card[ _-]?(?:number|num|no))" % _NUMBER, rb"\d(?:[ .-]?\d){11,18}"),
    "iban": (rb"(?i:iban%s)" % _NUMBER, rb"[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?)"),
    "phone": (
        rb"(?i:(?:(?:tele|cell)?phones?|mobile|cell|tel\.?|telefon|fax|whatsapp|msisdn)%s)" % _NUMBER,
        rb"\+?\(?\d(?:[ ()./-]{0,2}\d){6,14}(?:x\d{1,6})?",
    ),
    "ssn": (rb"(?i:(?:ssn|ss#|social[ _-]?security)%s)" % _NUMBER, rb"\d{3}[ .-]?\d\d[ .-]?\d{4}"),
}
PHONE_VERB = rb"(?:call|text|reach|ring|phone|dial|contact|answer|messag|sms)[a-z]{0,3}"
# Labels that count in a text but not as a map key.
_SPOKEN = {
    "phone": rb"|(?i:%s(?: [a-z]+){0,2} (?:at|on|to)(?: my [a-z]+)?|dial|(?:desk|office|landline|hotline):)"
    % PHONE_VERB
}
# A signature or contact card may name the line after the number: `781 1704 office`.
_GROUPED_NUMBER = rb"\+?(?:\(\d{1,5}\) ?|\d{1,5}[ .-])\d{2,8}(?:[ .-]\d{2,8}){0,3}(?:x\d{1,6})?|\d{7,12}"
_LINE_NAME = rb"(?: ?[(-] ?| )(?i:office|fax|mobile|cell|home|work|desk|direct|phone|tel)\b(?:[^ ]| [^A-Za-z]|\z)"
_DATE_OR_AMOUNT = (
    rb"\d{4}-\d\d-\d\d\b|\d\d?[./]\d\d?[./]\d{4}\b|\d+\.\d+(?![\d.])|(?:19|20)\d\d-(?:19|20)\d\d\b"
    rb"|\d\d?\.\d\d?\.\d\d?[ -]|\d{1,3}(?:\.\d{1,3}){3}(?![\d.])(?<!\b\d\d\.\d\d\.\d\d\.\d\d)"
)
_BETWEEN = rb"""(?: is)?(?:\\?["']|[ \t:=#*>]){0,6}(?:[ \t:=#*>"']|\r?\n[ \t]*|\\n)"""


def is_label(kind: str, name: bytes) -> bool:
    """Whether a map key or the name of a column ends in the label of `kind`."""
    return cached_regex(rb"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))%s\Z" % LABELS[kind][0]).search(name[-48:]) is not None


def fits(kind: str, value: bytes) -> bool:
    return cached_regex(LABELS[kind][1]).fullmatch(value.strip()) is not None


def _before_line_name(data: bytes, start: int, end: int) -> Span | None:
    is_number = fits("phone", data[start:end]) and not cached_regex(_DATE_OR_AMOUNT).match(data, start)
    return (start, end) if is_number else None


def _detector(kind: str, label: bytes, shape: bytes) -> Detector:
    lead = b"%s(?:%s%s)%s" % (START, label, _SPOKEN.get(kind, b""), _BETWEEN)
    value = rb"(?!%s)%s(?!\d)" % (_DATE_OR_AMOUNT, shape)

    def whole(data: bytes, start: int, end: int) -> Span | None:
        match = cached_regex(value).match(data, start)
        return match.span() if match else None

    return Detector(kind, b"%s(%s)" % (lead, shape), whole, lead + rb"(?:[A-Za-z]{2}|\+?\(?)\d")


DETECTORS = (
    *(_detector(kind, *patterns) for kind, patterns in LABELS.items()),
    Detector(
        "phone",
        rb"(?:\A|[^\w .-]|(?:\A|\D) )(%s)%s" % (_GROUPED_NUMBER, _LINE_NAME),
        _before_line_name,
        rb"\d" + _LINE_NAME,
        overlaps=True,
    ),
)

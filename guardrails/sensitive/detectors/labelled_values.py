"""Personal data that is recognised only by its label: `phone: 5550142`, `{"ssn": 536901234}`, a mistyped IBAN."""

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex

_NUMBER = rb"(?:[ _-]?(?:numbers?|num|no\.?|nr\.?))?"
# For each kind: a pattern for the end of its label, and a pattern for its value.
LABELS = {
    "card": (rb"(?i:(?:credit|debit)[ _-]?card%s|card[ _-]?(?:number|num|no))" % _NUMBER, rb"\d(?:[ .-]?\d){12,18}"),
    "iban": (rb"(?i:iban%s)" % _NUMBER, rb"[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?)"),
    "phone": (
        rb"(?i:(?:(?:tele|cell)?phones?|mobile|cell|tel\.?|telefon|fax|whatsapp|msisdn)%s)" % _NUMBER,
        rb"\+?\(?\d(?:[ ()./-]{0,2}\d){6,14}",
    ),
    "ssn": (rb"(?i:(?:ssn|ss#|social[ _-]?security)%s)" % _NUMBER, rb"\d{3}[ .-]?\d\d[ .-]?\d{4}"),
}
_SPOKEN = {"phone": rb"|(?i:(?:call|text|reach) [a-z]+ (?:at|on))"}
_DATE_OR_AMOUNT = rb"\d{4}-\d\d-\d\d\b|\d\d?[./]\d\d?[./]\d{4}\b|\d+\.\d+(?![\d.])"
_BETWEEN = rb"""(?: is)?(?:\\?["']|[ \t:=#*>]){1,6}"""


def labelled_kind(name: bytes) -> str | None:
    """The kind of personal data that a map key names, if any."""
    for kind, (label, _) in LABELS.items():
        if cached_regex(rb"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))%s\Z" % label).search(name[-48:]):
            return kind
    return None


def fits(kind: str, value: bytes) -> bool:
    return cached_regex(LABELS[kind][1]).fullmatch(value.strip()) is not None


def _detector(kind: str, label: bytes, shape: bytes) -> Detector:
    lead = b"%s(?:%s%s)%s" % (START, label, _SPOKEN.get(kind, b""), _BETWEEN)

    def whole(data: bytes, start: int, end: int) -> Span | None:
        match = cached_regex(rb"(?!%s)%s(?!\d)" % (_DATE_OR_AMOUNT, shape)).match(data, start)
        return match.span() if match else None

    return Detector(kind, b"%s(%s)" % (lead, shape), whole, lead + rb"(?:[A-Za-z]{2}|\+?\(?)\d")


DETECTORS = tuple(_detector(kind, *patterns) for kind, patterns in LABELS.items())

"""Payment cards, IBANs and US social security numbers."""

from functools import cache

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex, digits, match_before

_GAP = rb"(?: - |  |\r?\n|[ \t._/-])"
_CARD_GROUPINGS = (
    rb"\d{4}(%s)\d{4}\1\d{4}\1\d{4}\1\d{3}" % _GAP,
    rb"\d{12,19}|\d{4}(%s)(?:\d{4}\1\d{4}\1\d{1,4}|\d{6}\1\d{4,5})|\d{8} \d{8}"
    rb"|(?:\d{4}[\s-]{0,3}){2}\d{4}[\s-]{1,3}\d{4}" % _GAP,
)
_TWELVE_DIGITS = rb"\d{4}([ -])\d{4}\1\d{4}(?![ -]?\d)"
_WHOLE_NUMBERS = [rb"(?:%s)(?![0-9A-Za-z])" % grouping for grouping in (*_CARD_GROUPINGS, _TWELVE_DIGITS)]
_MAESTRO = "5018|5020|5038|5612|5893|6304|6390|6759|676[1-3]|0604"
_ISSUER_RANGES = (
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|(?:30[0-5]|3[689]\d)(?:\d{11}|\d{13})"  # Diners Club
    r"|(?:352[89]|35[3-8]\d|220[0-4])\d{12,15}"  # JCB, Mir
    r"|(?:60\d|62\d|64[4-9]|65\d|508)\d{13}(?:\d{3})?"  # Discover, UnionPay, RuPay
    r"|35\d{14}|(?:1800|2131)\d{11}"  # other and older JCB ranges
    r"|(?:5019|50[67]\d|509\d|63[6-9]\d|81[0-7]\d|8600|9704|9792|9860)\d{12}"  # Dankort, Verve, Elo, Troy and others
    rf"|(?:{_MAESTRO})\d{{8,15}}"
)
_UUID = rb"\d{8}-\d{4}-\d{4}-[0-9A-Fa-f]{4}-[0-9A-Fa-f]{12}"


_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


def _passes_luhn(number: str) -> bool:
    data = number.encode()
    return (sum(data[-1::-2]) + sum(data[-2::-2].translate(_DOUBLED)) - ord("0") * len(data)) % 10 == 0


def _called_card(data: bytes, start: int, end: int) -> Span | None:
    """After a word such as `card`, the checksum is enough, whatever the issuer."""
    is_whole = not cached_regex(rb"\w|[ .-]\d").match(data, end)
    return (start, end) if is_whole and _passes_luhn(digits(data[start:end])) else None


def _card(data: bytes, start: int, end: int) -> Span | None:
    if data[start - 1 : start] == b"+" and cached_regex(rb"\d{12,14}\b").match(data, start):
        return None  # a phone number
    for grouping in _WHOLE_NUMBERS:
        match = cached_regex(grouping).match(data, start)
        if match and cached_regex(_ISSUER_RANGES).fullmatch(number := digits(match[0])):
            # Skip digits that follow a decimal point, end a UUID, name an AWS account or are in the middle of an IBAN.
            whole = (
                rb"(?<![\w.])\d+\.|-[0-9A-Fa-f]{4}-|:iam::"
                if match[0].isdigit()
                else rb"\b[A-Z]{2}\d\d (?:[A-Z0-9]{4} )*"
            )
            if (
                _passes_luhn(number)
                and not match_before(whole, data, start)
                and not cached_regex(_UUID).match(data, start)
            ):
                return match.span()
    return None


@cache
def _iban_length(country: str) -> int:
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban", "")
    return 4 + sum(map(int, cached_regex(r"\d+").findall(layout)))


def _iban(data: bytes, start: int, end: int) -> Span | None:
    length = _iban_length(data[start : start + 2].decode().upper())
    match = cached_regex(rb"(?:%s?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % (_GAP, length)).match(data, start)
    if length > 4 and match:
        from stdnum.iso7064 import mod_97_10

        number = cached_regex(_GAP).sub(b"", match[0]).decode().upper()
        if mod_97_10.is_valid(number[4:] + number[:4]):
            return match.span()
    return None


def _ssn(data: bytes, start: int, end: int) -> Span | None:
    if cached_regex(rb"[0-9A-Za-z]|[.-]\d").match(data, end) or match_before(rb"\d[.-]|\+", data, start, 2):
        return None
    from stdnum.us import ssn

    return (start, end) if ssn.is_valid(digits(data[start:end])) else None


IBAN_START = rb"[A-Z]{2} ?\d\d%s?[A-Z0-9]{3}|[A-Za-z][a-z]\d\d ?[a-z0-9]{4}(?: ?\d){6}" % _GAP
_IBAN_TRIGGER = rb"[A-Z]{2} ?\d\d(?:%s?[A-Za-z0-9]){11}|[A-Za-z][a-z]\d\d ?[a-z0-9]{4}(?: ?\d){6}" % _GAP
_CARD_REST = rb"(?:\d{9}|[ \t\r\n._/-]{0,3}\d{4}[ \t\r\n._/-]{0,3}(?:\d{4}[ \t\r\n._/-]{0,3}\d|\d\d%s\d{4}))" % _GAP
_CARD_LEAD = rb"(?:%s|(?i:card|cc|visa|pan))" % START
_CARD_PREFIX = rb"[2-6]\d{3}|1800|0604|8[16]\d\d|9[78]\d\d"
_CARD_WORD = rb"(?i:\b(?:card|cc|visa|mastercard|maestro|amex|jcb|uatp))(?: (?:no|number|is|was)){0,3}[\s#:?.=]+"
_IBAN_LEAD = rb"(?:%s|IBAN)" % START

DETECTORS = (
    # Candidates overlap, so that a near miss cannot swallow the start of a real number.
    Detector("card", _CARD_LEAD + b"(%s)" % _CARD_PREFIX + _CARD_REST, _card, overlaps=True),
    Detector("card", START + rb"(%s)(?:\d{8}|[ -]\d{4}[ -]\d{4})\b" % _MAESTRO.encode(), _card, overlaps=True),
    Detector("card", _CARD_WORD + rb"(\d{12,19}|\d{4}(?:[ -]\d{4}){2,3}(?:[ -]\d{1,3})?)", _called_card),
    Detector("iban", b"%s(%s)" % (_IBAN_LEAD, IBAN_START), _iban, b"%s(?:%s)" % (_IBAN_LEAD, _IBAN_TRIGGER)),
    Detector("ssn", START + rb"(\d{3}(?:-\d\d-| \d\d |\.\d\d\.| - \d\d - )\d{4})", _ssn),
)

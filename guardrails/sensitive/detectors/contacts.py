"""Email addresses and phone numbers."""

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex, digits, match_before

# Letters and digits of scripts that put spaces between words. With other scripts, a match would take in the whole
# sentence.
_LETTER = rb"(?:[A-Za-z0-9]|[\xc3-\xdf][\x80-\xbf]|\xe1[\x80-\xbf]{2})"
_IDEOGRAPH = rb"(?:[\xe0\xe4-\xed][\x80-\xbf]{2})"
_MAILBOX = rb"""(?:(?:%s|_)(?:%s|[._+-]|'[A-Za-z]|%%2[Bb])*|%s+|"[\w .]+")""" % (_LETTER, _LETTER, _IDEOGRAPH)
_DOMAIN = rb"(?:(?:%s|%s|-)+\.)+(?:xn--[a-z0-9]+|[A-Za-z]{2,}|(?:[\xd0\xd1][\x80-\xbf]){2,}|%s{2})" % (
    _LETTER,
    _IDEOGRAPH,
    _IDEOGRAPH,
)
_FILE_TYPES = (b".png", b".jpg", b".jpeg", b".gif", b".svg", b".webp", b".js", b".css", b".json", b".service")
_TRUNK_ZERO_REGIONS = ("GB", "FR", "DE", "AU", "NL", "CH", "JP", "IN")


def _email(data: bytes, start: int, end: int) -> Span | None:
    address = data[start:end]
    if address.endswith(_FILE_TYPES) or address.startswith(b"git@"):
        return None
    previous = data[start - 1 : start]
    if previous in (b":", b"/") and match_before(rb"://(?:[^\s:/?#@]*:)?", data, start):
        return None  # the user or password of a URL
    if escape := cached_regex(rb"(?<=\\)[nrt]|(?<=%)[0-9A-F]{2}").match(data, start):
        start = escape.end()
    return None if data.startswith(b"@", start) else (start, end)


def _international(data: bytes, start: int, end: int) -> Span | None:
    """Find the longest run of digit groups that is a phone number.

    The groups after it may be a date or another number.
    """
    if cached_regex(
        rb"(?<=\d)\+\d{1,10}(?!\d)|\+\d+\.\d\d?(?![\d.])|\+\d{1,3}\.\d{4,8}(?!\d)|\+\d{4}-\d\d-\d\d\b"
    ).match(data, start):
        return None  # a sum, an amount, a coordinate, a date
    import phonenumbers

    possible = None
    for group in reversed(list(cached_regex(rb"\d+(?![0-9A-Za-z])|\d+(?=x\d)").finditer(data, start, end + 2))):
        number = digits(data[start : group.end()].removeprefix(b"%2B")).lstrip("0")
        if group.end() > end or not 8 <= len(number) <= 16:
            continue
        try:
            parsed = phonenumbers.parse("+" + number)
        except phonenumbers.NumberParseException:
            return None
        if phonenumbers.is_valid_number(parsed):
            return start, group.end()
        fits = phonenumbers.is_possible_number_with_reason(parsed) == phonenumbers.ValidationResult.IS_POSSIBLE
        if fits and len(number) >= 11 and not possible:
            possible = start, group.end()
    return possible


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    return not cached_regex(rb"[0-9A-WYZa-wyz]|[.-]\d").match(data, end) and not match_before(
        rb"\w-|\d\.", data, start, 2
    )


def _north_american(data: bytes, start: int, end: int) -> Span | None:
    if not _stands_alone(data, start, end):
        return None
    if data[start:end].replace(b" ", b"").isdigit():  # could be three unrelated numbers, so validate it
        import phonenumbers

        if not phonenumbers.is_valid_number(phonenumbers.parse("+1" + digits(data[start:end])[-10:])):
            return None
    return start, end


def _national(data: bytes, start: int, end: int) -> Span | None:
    """A number with a leading 0 and no country code counts only if it is grouped the way its country groups it."""
    if match_before(rb"\b[A-Z]{2}\d\d (?:[A-Z0-9]{4} )*", data, start):
        return None  # the middle of an IBAN
    groups: list[bytes] = []
    for group in cached_regex(rb"\d+").finditer(data, start, end):
        groups.append(group[0])
        if (
            10 <= sum(map(len, groups)) <= 12
            and _stands_alone(data, start, group.end())
            and _has_national_grouping(groups)
        ):
            return start, group.end()
    return None


def _has_national_grouping(groups: list[bytes]) -> bool:
    import phonenumbers

    for region in _TRUNK_ZERO_REGIONS:
        parsed = phonenumbers.parse(b"".join(groups).decode(), region)
        if phonenumbers.is_valid_number(parsed):
            usual = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
            if cached_regex(rb"\d+").findall(usual.encode()) == groups:
                return True
    return False


_MORE_DIGITS = rb"(?:[ ().\-/]{0,3}\d)"
_NORTH_AMERICAN = rb"(?:1[ .-]?)?\([2-9]\d\d\)[ -]?\d{3}[ .-]?\d{4}"
_NORTH_AMERICAN_BARE = rb"(?:1[ .-])?[2-9]\d\d(?:[ /-]\d{3}-|\.\d{3}\.| \d{3} )\d{4}"

_OBFUSCATED_DOMAIN = rb" ?[\[(](?i:at)[\])] ?[\w-]+(?:(?:\.| ?[\[(](?i:dot)[\])] ?)[A-Za-z][\w-]+)+"

_PLUS = rb"(?:\(\+\d{1,3}\) ?|\+ ?|%2B)[1-9]"
_DOUBLE_ZERO = rb"00[1-9]\d{0,2} \d"
_NATIONAL = rb"\(0[1-9]\d{0,3}\)(?:[ -]\d{3,8}){1,2}|\b0[1-9]\d{0,3}(?:[ .-]\d{2,8}){1,4}"

INTERNATIONAL = (
    Detector("phone", _PLUS + _MORE_DIGITS + b"{7,16}", _international, _PLUS + _MORE_DIGITS + b"{7}"),
    Detector(
        "phone",
        rb"(?:\A|[^\w. -]|(?:\A|\D) )(%s%s{6,13})" % (_DOUBLE_ZERO, _MORE_DIGITS),
        _international,
        rb"\b" + _DOUBLE_ZERO,
    ),
)
DETECTORS = (
    Detector("email", _MAILBOX + rb"(?:@|%40)" + _DOMAIN, _email, rb"(?:@|%40)[\w\x80-\xff-]+\.[\w\x80-\xff]"),
    Detector("email", rb"\w[\w.+-]*" + _OBFUSCATED_DOMAIN, trigger=rb"[\[(](?i:at)[\])]"),
    *INTERNATIONAL,
    Detector("phone", _NORTH_AMERICAN),
    Detector("phone", b"%s(%s)" % (START, _NORTH_AMERICAN_BARE), _north_american),
    Detector("phone", _NATIONAL, _national, rb"\b0[1-9]\d{0,3}\)?[ .-]\d(?:[ .-]?\d){4}"),
)

"""Phone numbers that are recognised by their shape."""

import re

from guardrails.sensitive.detectors.base import NOT_DIGITS, START, Detector, Span, match_before
from guardrails.sensitive.detectors.numbering_plans import national_formats, plan_for

# A sum, an amount, a coordinate, a date.
_NOT_INTERNATIONAL = re.compile(
    rb"(?<=\d)\+\d{1,10}(?!\d)|\+ \d{1,10}(?![ .-]?\d)|\+\d+\.\d\d?(?![\d.])"
    rb"|\+\d{1,3}\.\d{4,8}(?!\d)|\+\d{4}-\d\d-\d\d\b"
).match
_NUMBER_END = re.compile(rb"x\d{1,6}(?![0-9A-Za-z])|(?![0-9A-Za-z])").match
_ALONE = re.compile(rb"(?<!\w-)(?<!\d\.)").match
_ALONE_END = re.compile(rb"x\d{1,6}|(?![0-9A-WYZa-wyz]|[.-]\d|-[0-9A-Fa-f]{2}\b)").match
_GROUPS = re.compile(rb"\d+").findall
_INSIDE = rb"\b[A-Z]{2}\d\d (?:[A-Z0-9]{4} )*|<Buffer |\b[0-9a-f]{2} (?:\d[a-f]|[a-f]\d) "
_DIGITS = b"0123456789"


def _international(data: bytes, start: int, end: int) -> Span | None:
    """Find the longest run of digit groups that is a phone number.

    The groups after it may be a date or another number.
    """
    if _NOT_INTERNATIONAL(data, start):
        return None
    text = data[start:end]
    number = text.removeprefix(b"%2B").translate(None, NOT_DIGITS).lstrip(b"0")
    for size in (1, 2, 3):
        if plan := plan_for(number[:size]):
            break
    else:
        return None
    possible = None
    while len(number) >= 8:
        shorter = text.rstrip(_DIGITS)
        last_group = len(text) - len(shorter)
        if ending := _NUMBER_END(data, start + len(text)):
            national = number[size:]
            # People often keep the prefix that is dialled inside the country: `+44 (0)20…`, `+1 1 415…`, `+52 1 55…`.
            short = national[1:] if national[0] in b"01" else national
            is_possible = len(number) >= 11 and (len(national) in plan.lengths or len(short) in plan.lengths)
            # Validating is slow, and only matters if the number could also end at an earlier group.
            is_only = is_possible and not possible and len(number) - size - last_group < plan.shortest
            if is_only or plan.valid.fullmatch(national) or plan.valid.fullmatch(short):
                return start, ending.end()
            if is_possible and not possible:
                possible = start, ending.end()
        number, text = number[:-last_group], shorter.rstrip(NOT_DIGITS)
    return possible


def _north_american(data: bytes, start: int, end: int) -> Span | None:
    ending = _ALONE(data, start) and _ALONE_END(data, end)
    if not ending:
        return None
    number = data[start:end].replace(b" ", b"")
    # With only spaces, it could be three unrelated numbers, so validate it.
    if number.isdigit() and not ((plan := plan_for(b"1")) and plan.valid.fullmatch(number[-10:])):
        return None
    return start, ending.end()


def _national(data: bytes, start: int, end: int) -> Span | None:
    """A number with a leading 0 and no country code counts only if it is grouped the way its country groups it."""
    if not _ALONE(data, start):
        return None
    if data[start - 1 : start] == b" " and match_before(_INSIDE, data, start):
        return None  # the middle of an IBAN or a hex dump
    text = data[start:end]
    while len(number := text.translate(None, NOT_DIGITS)) >= 10:
        if len(number) <= 12 and (ending := _ALONE_END(data, start + len(text))):
            groups = _GROUPS(text, text.index(b"0") + 1)
            for usual in national_formats(tuple(map(len, groups))):
                if (match := usual.fullmatch(number, 1)) and [*filter(None, match.groups())] == groups:
                    return start, ending.end()
        text = text.rstrip(_DIGITS).rstrip(NOT_DIGITS)
    return None


_MORE_DIGITS = rb"(?:[ ().\-/]{0,3}\d)"
_NORTH_AMERICAN = rb"(?:1[ .-]?)?\([2-9]\d\d\)[ -]?\d{3}[ .-]?\d{4}(?:x\d{1,6})?"
_NORTH_AMERICAN_BARE = rb"(?:(?:00)?1[ .-])?[2-9]\d\d(?:[ /-]\d{3}-|\.\d{3}\.| \d{3} )\d{4}"
_PLUS = rb"(?:\(\+\d{1,3}\) ?|\+ ?|%2B)[1-9]"
_DOUBLE_ZERO = rb"00[1-9]\d{0,2} \d"
_NATIONAL = rb"\(0[1-9]\d{0,3}\)(?:[ -]\d{3,8}){1,2}|\b0[1-9]\d{0,4}(?:[ .-]\d{2,8}){1,4}"

DETECTORS = (
    Detector("phone", _PLUS + _MORE_DIGITS + b"{7,16}", _international, _PLUS + _MORE_DIGITS + b"{7}"),
    Detector(
        "phone",
        rb"(?:\A|[^\w. -]|(?:\A|\D) )(%s%s{6,13})" % (_DOUBLE_ZERO, _MORE_DIGITS),
        _international,
        rb"\b" + _DOUBLE_ZERO,
    ),
    Detector("phone", _NORTH_AMERICAN),
    Detector("phone", b"%s(%s)" % (START, _NORTH_AMERICAN_BARE), _north_american),
    Detector("phone", _NATIONAL, _national, rb"\b0[1-9]\d{0,4}\)?[ .-]\d(?:[ .-]?\d){4}"),
)

"""IPv4 and IPv6 addresses, except those that identify no one: loopback, unspecified and netmasks."""

from guardrails.sensitive.detectors.base import Detector, Span, cached_regex, match_before

_IPV4 = rb"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = rb"(?:[0-9A-Fa-f]{0,4}:){2,7}(?:%s|[0-9A-Fa-f]{1,4}|:)?" % _IPV4
_VERSION = rb"""[\w.]|(?i:version|\bver)["':= ]+|==|[A-Za-z]/(?<!//)"""


def _is_personal(text: bytes) -> bool:
    from ipaddress import ip_address

    try:
        address = ip_address(text.decode())
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or text.startswith(b"255."))


def _ipv4(data: bytes, start: int, end: int) -> Span | None:
    if cached_regex(rb"\w|\.\d").match(data, end):
        return None
    if match_before(_VERSION, data, start, 12) and not match_before(rb"\\[nrt]|[a-z]{4}s/|ip/", data, start, 6):
        return None
    return (start, end) if _is_personal(data[start:end]) else None


def _ipv6(data: bytes, start: int, end: int) -> Span | None:
    if cached_regex(rb"(?<=\w)|:[^:]").match(data, start) and data[start] == ord(":"):
        start += 1  # the colon of a label, as in `ip:2001:db8::1`
    text = data[start:end]
    if text.endswith(b":") and not text.endswith(b"::"):
        text = text[:-1]
    # Without a long group that has a digit, it is more likely a slice or a scope: `a[1::2]`, `Add::face`.
    is_likely = cached_regex(rb"(?=[A-Fa-f]{0,3}\d)[0-9A-Fa-f]{4}:").search(text)
    is_whole = not cached_regex(rb"\w").match(data, start + len(text)) and not match_before(rb"\w", data, start, 1)
    return (start, start + len(text)) if is_likely and is_whole and _is_personal(text) else None


DETECTORS = (Detector("ip", _IPV4, _ipv4), Detector("ip", _IPV6, _ipv6, rb"::|(?:[0-9A-Fa-f]{1,4}:){6}"))

"""IP addresses and networks. Ambiguous forms (leading zeros, zones, `::ffff:1.2.3.4`) are errors."""

from collections.abc import Callable
from functools import partial
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.values import Opaque

library = Library()


class Address(Opaque[IPv4Address | IPv6Address]):
    __slots__ = ()
    kind = "net.IP"


class Network(Opaque[IPv4Interface | IPv6Interface]):
    __slots__ = ()
    kind = "net.CIDR"


def _address(text: str | Address) -> Address:
    if isinstance(text, Address):
        return text
    try:
        address = ip_address(text)
    except ValueError:
        raise CelError("the text is not an IP address") from None
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    if "%" in text or (mapped and "." in text):
        raise CelError("an IP address with a zone, or in IPv4-mapped form, is not allowed")
    return Address(mapped or address)


def _network(text: str | Network) -> Network:
    if isinstance(text, Network):
        return text
    address, _, length = text.partition("/")
    try:
        if length.isdigit():
            return Network(ip_interface(f"{_address(address)}/{length}"))
    except ValueError:
        pass
    raise CelError("the text is not a network such as `10.0.0.0/8`")


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except CelError:
        return False
    return True


@library.define(".isGlobalUnicast(net.IP) -> bool")
def _is_global_unicast(address: Address) -> bool:
    ip = address.value
    special = ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local
    return not special and ip != IPv4Address("255.255.255.255")


@library.define(".isLinkLocalMulticast(net.IP) -> bool")
def _is_link_local_multicast(address: Address) -> bool:
    packed = address.value.packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else packed[0] == 0xFF and packed[1] & 0x0F == 2


@library.define(".containsCIDR(net.CIDR, net.CIDR|string) -> bool")
def _contains_network(outer: Network, other: str | Network) -> bool:
    inner = _network(other).value
    return inner.ip in outer.value.network and inner.network.prefixlen >= outer.value.network.prefixlen


library.add("ip(string) -> net.IP", _address, validators={0: _address})
library.add("cidr(string) -> net.CIDR", _network, validators={0: _network})
library.add("isIP(string) -> bool", partial(_parses, _address))
library.add("isCIDR(string) -> bool", partial(_parses, _network))
library.add("ip.isCanonical(string) -> bool", lambda text: str(_address(text)) == text)
library.add(".family(net.IP) -> int", lambda address: address.value.version)
library.add(".isLoopback(net.IP) -> bool", lambda address: address.value.is_loopback)
library.add(".isUnspecified(net.IP) -> bool", lambda address: address.value.is_unspecified)
library.add(".isLinkLocalUnicast(net.IP) -> bool", lambda address: address.value.is_link_local)
library.add(".containsIP(net.CIDR, net.IP|string) -> bool", lambda net, ip: _address(ip).value in net.value.network)
library.add(".ip(net.CIDR) -> net.IP", lambda network: Address(network.value.ip))
library.add(".masked(net.CIDR) -> net.CIDR", lambda network: Network(ip_interface(str(network.value.network))))
library.add(".prefixLength(net.CIDR) -> int", lambda network: network.value.network.prefixlen)

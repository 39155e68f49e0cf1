"""Parse URLs as browsers do, and reject those that Python's clients would read differently."""

import re
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import ada_url

from guardrails.functions.glob import one_or_many

MAX_LENGTH = 1_000_000
MAX_AUTHORITY_LENGTH = 8_192
MAX_HOST_LENGTH = 1_024

_NEEDS_HOST = ("http", "https", "ws", "wss", "ftp")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:")
_HOST_AND_PORT = re.compile(r"(?!tel:|sms:)[^:/?#@]++:[0-9]++(?:[/?#]|$)", re.IGNORECASE)
_HOST_OR_USER = re.compile(r"[^:.]*+\.|[^/?#]*@")
_AUTHORITY = re.compile(r"[^/\\]*+[/\\\t\r\n]*+([^/\\?#]*+)")
_NOT_IN_HOST = re.compile(r"[\s/\\?#@*,]")
_is_normal_name = re.compile(r"(?!.*xn--|.{254})(?:[a-z0-9-]++\.)*+[a-z]++").fullmatch
_PADDING = "".join(map(chr, range(0x21)))
# The two versions of IDNA that clients use turn these into different hosts.
_IDNA_DEVIATIONS = re.compile("[\u00df\u1e9e\u03c2\u200c\u200d]")
_LOCAL_DOMAINS = tuple(
    f".{name}"
    for group in (
        ("localhost", "localdomain", "localdomain4", "localdomain6", "local", "internal", "intranet", "private"),
        ("lan", "home", "corp", "arpa", "test", "invalid", "onion", "alt", "svc", "consul"),
        # Public DNS services that resolve to local addresses.
        ("nip.io", "sslip.io", "xip.io", "localtest.me", "lvh.me", "traefik.me"),
    )
    for name in group
)
# Older Python versions report the first two as global. The last is Azure's platform address.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "3fff::/20", "192.88.99.0/24", "168.63.129.16/32")))
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


class ParsedUrl(NamedTuple):
    """A parsed URL.

    `hostname` is lower-case ASCII, with no trailing dot or brackets. An explicit default `port` is kept.
    """

    scheme: str
    host: str
    hostname: str
    port: str
    escaped_path: str
    search: str

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.search, keep_blank_values=True)

    def is_public(self) -> bool:
        """Whether this is an http or https URL whose host is a global address or a non-local name."""
        if self.scheme not in ("http", "https"):
            return False
        address = _address(self.hostname)
        if address is None:
            return "." in self.hostname and not f".{self.hostname}".endswith(_LOCAL_DOMAINS)
        return (
            address.is_global
            and not address.is_multicast
            and (address.version == 4 or address in _GLOBAL_UNICAST)
            and not any(address in network for network in _NOT_PUBLIC)
        )


class Domains:
    """A list of domains, in which a host is looked up in the same time however many there are."""

    def __init__(self, domains: str | Sequence[str]) -> None:
        self._hosts: set[str] = set()
        self._parents: set[str] = set()
        for domain in one_or_many(domains, "a domain"):
            host, subdomains_only = (domain, False) if _is_normal_name(domain) else _domain(domain)
            self._parents.add(host)
            if not subdomains_only:
                self._hosts.add(host)

    def hold(self, url: ParsedUrl) -> bool:
        """Whether the host is one of the domains or a subdomain of one. `*.example.com` matches only subdomains."""
        host = str(_address(url.hostname) or url.hostname)
        if host in self._hosts:
            return True
        while host := host.partition(".")[2]:
            if host in self._parents:
                return True
        return False


def parse_url(text: str) -> ParsedUrl:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the URL is longer than {MAX_LENGTH:,} characters")
    text = text.strip(_PADDING)
    if not _SCHEME.match(text) or _HOST_AND_PORT.match(text):
        raise ValueError("the URL has no scheme, such as `https://`")
    if (authority := _AUTHORITY.match(text)) and len(authority[1]) > MAX_AUTHORITY_LENGTH:
        raise ValueError(f"the URL's user and host are longer than {MAX_AUTHORITY_LENGTH:,} characters")
    try:
        split = urlsplit(text)
        written_host, port = split.hostname or "", split.port
        if len(written_host) > MAX_HOST_LENGTH:
            raise ValueError
        parsed = ada_url.URL(text)
    except ValueError:
        raise ValueError("the URL has a host, port or character that is not valid") from None
    scheme, seen_host = parsed.protocol[:-1], parsed.hostname
    if scheme == "file" and written_host == "localhost":
        seen_host = written_host
    if "\\" in split.netloc or bool(seen_host) != bool(written_host):
        raise ValueError("the URL's host is read differently by different clients")
    hostname = normal_host(written_host) if written_host else ""
    if seen_host and normal_host(seen_host) != hostname:
        raise ValueError("the URL's host is read differently by different clients")
    if not hostname and scheme in _NEEDS_HOST:
        raise ValueError("the URL has no host")
    port_text = "" if port is None else str(port)
    host = (f"[{hostname}]" if ":" in hostname else hostname) + (f":{port_text}" if port_text else "")
    return ParsedUrl(scheme, host, hostname, port_text, parsed.pathname, parsed.search[1:])


def parse_link(text: str) -> ParsedUrl:
    """Like `parse_url`, but text with no scheme is taken as http, as in a browser's address bar."""
    text = text.strip(_PADDING)
    if text.startswith("//"):
        return parse_url(f"http:{text}")
    if text.startswith(("/", "\\", ".", "?", "#")) or not text:
        raise ValueError("the URL has no host")
    if scheme := _SCHEME.match(text):
        # curl reads `user:password@host` as an http URL, even though a browser does not.
        opaque = not text.startswith("/", scheme.end()) and scheme[0][:-1].lower() not in (*_NEEDS_HOST, "mailto")
        if not (_HOST_AND_PORT.match(text) or (opaque and _HOST_OR_USER.match(text))):
            return parse_url(text)
    return parse_url(f"http://{text}")


def normal_host(host: str) -> str:
    """Return the canonical form of a host name or address."""
    if len(host) > MAX_HOST_LENGTH:
        raise ValueError(f"the host is longer than {MAX_HOST_LENGTH:,} characters")
    return _normal_host(host)


@lru_cache(maxsize=1024)
def _normal_host(host: str) -> str:
    if _IDNA_DEVIATIONS.search(unquote(host)):
        raise ValueError("the host has a letter that clients read differently; write it in its `xn--` form")
    try:
        if _NOT_IN_HOST.search(host):
            raise ValueError
        normal = ada_url.URL(f"http://[{host.strip('[]')}]" if ":" in host else f"http://{host}").hostname
    except ValueError:
        raise ValueError("the host is not a valid name or address") from None
    normal = normal.strip("[]").removesuffix(".")
    if "" in normal.split("."):
        raise ValueError("the host has an empty label")
    return normal


@lru_cache(maxsize=4096)
def _domain(domain: str) -> tuple[str, bool]:
    """Return the domain's canonical name, and whether only subdomains match."""
    name = domain.strip().removeprefix("*.")
    try:
        host = normal_host(name.removeprefix("."))
    except ValueError:
        raise ValueError("a domain must be a name such as `example.com`, with no scheme, port or path") from None
    return str(_address(host) or host), name != domain.strip()


def _address(hostname: str) -> IPv4Address | IPv6Address | None:
    """The host's IP address, or `None` for a name. An IPv6 address that embeds an IPv4 one gives the IPv4 address."""
    if ":" not in hostname and not hostname.rpartition(".")[2].isdigit():
        return None
    address = ip_address(hostname)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address

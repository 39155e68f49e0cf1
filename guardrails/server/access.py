"""Who sent a request, and whether it came by way of another site."""

import ipaddress
import time
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from guardrails.engine.background import in_thread
from guardrails.server.identity_provider import IdentityProvider
from guardrails.server.messages import HttpError
from guardrails.server.tokens import CACHE_SECONDS, PREFIX, Identity, Tokens

COOKIE = "guardrails_session"
_MAX_CACHED = 2_000
_PREFIX = PREFIX.encode()
Headers = dict[bytes, bytes]


class Access:
    """`hosts` are the names by which the service is reached, besides `localhost` and addresses."""

    def __init__(self, tokens: Tokens, hosts: Iterable[str] = (), provider: IdentityProvider | None = None) -> None:
        self.tokens = tokens
        self._hosts = {host.lower() for host in hosts}
        self._names = {"localhost", *map(_name_in, self._hosts)}
        self._provider = provider
        self._cache: dict[bytes, tuple[float, Identity]] = {}
        self._is_our_host = lru_cache(64)(self._check_host)

    def check_site(self, headers: Headers) -> None:
        """Refuse another site's page, and one whose name has been pointed at this machine (DNS rebinding)."""
        host = headers.get(b"host", b"")
        if not self._is_our_host(host):
            raise HttpError(400, "the `Host` header is not a name of this service; add it with --allow-host")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower().partition("://")[2]
            if origin != host.decode("latin-1").lower() and origin not in self._hosts:
                raise HttpError(403, "requests from another site's pages are refused")

    async def identify(self, headers: Headers, method: str) -> Identity:
        credential = self._credential(headers, method)
        now = time.monotonic()
        cached = self._cache.get(credential)
        if cached and now < cached[0]:
            return cached[1]
        identity = await in_thread(self._look_up, credential.decode("latin-1"))
        if len(self._cache) >= _MAX_CACHED:
            self._cache.clear()
        self._cache[credential] = now + CACHE_SECONDS, identity
        return identity

    def forget_cached(self) -> None:
        self._cache.clear()

    def _credential(self, headers: Headers, method: str) -> bytes:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        credential = (bearer.strip() if scheme.lower() == b"bearer" else None) or headers.get(b"x-api-key")
        if credential and credential.startswith(_PREFIX):
            return credential
        # A browser or a proxy adds the rest by itself, even to a request that another site has forged.
        from_proxy = headers.get(self._provider.header or b"") if self._provider else None
        added = from_proxy or cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE, "").encode()
        if not (credential or added):
            raise HttpError(401, "send a token as `Authorization: Bearer TOKEN`; `guardrails token add` makes one")
        if not credential and method != "GET" and b"origin" not in headers:
            raise HttpError(403, "a request that is signed in by a cookie or a proxy needs an `Origin` header")
        return from_proxy or credential or added

    def _look_up(self, credential: str) -> Identity:
        if self._provider is not None and not credential.startswith(PREFIX):
            return self._provider.verify(credential.removeprefix("Bearer "))
        if (identity := self.tokens.find(credential)) is None:
            raise HttpError(401, "the token is unknown, expired or revoked")
        return identity

    def _check_host(self, host: bytes) -> bool:
        try:
            name = _name_in(host.decode("latin-1"))
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _name_in(host: str) -> str:
    return urlsplit(f"//{host}").hostname or ""

"""The console's pages, and signing in and out of it."""

import re
import time
from functools import cache
from typing import Any

from starlette.responses import HTMLResponse, Response

from guardrails.audit.render.page import asset, source_hash
from guardrails.engine.background import in_thread
from guardrails.server.access import COOKIE
from guardrails.server.messages import json_response
from guardrails.server.request import Request

SESSION_SECONDS = 12 * 3600


def page(html: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """A page that may run only its own inline scripts and styles, and may connect only to this service.

    Whatever `html` holds is trusted, so it must not have users' text in it. Let the page fetch that.
    """

    def hashes(tag: str) -> str:
        return " ".join(map(source_hash, re.findall(f"<{tag}>(.*?)</{tag}>", html, re.DOTALL)))

    policy = (
        f"default-src 'none'; script-src {hashes('script')}; style-src {hashes('style')}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
    return HTMLResponse(html, status, {**(headers or {}), "content-security-policy": policy})


async def inbox(request: Request) -> Response:
    """The console."""
    return page(_inbox_html())


def sign_in_page(headers: dict[str, str]) -> Response:
    """The inbox holds no data of its own, and shows a sign-in form when its requests are refused."""
    return page(_inbox_html(), 401, headers)


async def signed_in(request: Request) -> Any:
    """Who is signed in, and what they can do."""
    person = request.identity.person
    return {"id": person["id"], "name": str(person.get("email") or person["id"]), "can": request.identity.can}


async def sign_in(request: Request) -> Response:
    """Exchange a token for a cookie, which lasts for 12 hours or until the token ends."""
    identity, response = request.identity, json_response(await signed_in(request))
    if identity.parent is None:  # a sign-in cannot extend itself
        session = identity._replace(expires=min(identity.expires, time.time() + SESSION_SECONDS), parent=identity.key)
        secret = await in_thread(request.service.access.tokens.add, session)
        is_secure = request.headers.get(b"origin", request.connection.scheme.encode()).startswith(b"https")
        response.set_cookie(COOKIE, secret, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="strict")
    return response


async def sign_out(request: Request) -> Response:
    """End a sign-in. The token that began it stays valid."""
    if request.identity.parent is not None:
        await in_thread(request.service.access.tokens.revoke, request.identity.key)
        request.service.access.forget_cached()
    response = json_response({})
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response


@cache
def _inbox_html() -> str:
    html, style, script = (asset(f"inbox.{suffix}", __package__) for suffix in ("html", "css", "js"))
    return html.replace("/*style*/", asset("report.css") + style).replace("/*script*/", script)

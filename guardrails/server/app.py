"""The application. Every request passes the same checks here before it reaches its route."""

import asyncio
import re
from typing import TypeAlias
from urllib.parse import unquote

from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from guardrails.engine.hook_calls import HookCallError
from guardrails.errors import GuardrailsError
from guardrails.server.console import sign_in_page
from guardrails.server.messages import HttpError, Route, Service, json_response, to_json
from guardrails.server.request import Request
from guardrails.server.routes import ROUTES

Reply: TypeAlias = tuple[int, bytes, bytes]
"""A response's status, header lines and body."""

_ALWAYS = b"cache-control: no-store\r\nx-content-type-options: nosniff\r\n"
_JSON = _ALWAYS + b"content-type: application/json\r\ncontent-length: %d\r\n"
_DEFAULTS = {
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class Application:
    def __init__(self, service: Service) -> None:
        self.service = service
        # Starlette's own router and middleware would cost more than a decision does.
        self._exact = {(route.method, route.path.encode()): route for route in ROUTES if "{" not in route.path}
        self._patterns = [(compile_path(route.path)[0], route) for route in ROUTES]
        self._turns = {route.path: asyncio.Semaphore(route.at_once) for route in ROUTES if route.at_once}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """ASGI's lifespan, by which uvicorn starts and stops each worker. Requests come to `respond`."""
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self.service.guard.close()
        self.service.access.tokens.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def respond(self, request: Request) -> Reply:
        headers, access = request.headers, self.service.access
        try:
            access.check_site(headers)
            route = self._exact.get((request.method, request.url)) or self._match(request)
            if route.needs:
                request.identity = identity = await access.identify(headers, route.method)
                if not any(map(identity.can.__contains__, route.needs)):
                    raise HttpError(403, f"this needs the permission `{'` or `'.join(route.needs)}`")
            if route.at_once:
                async with self._turns[route.path]:
                    request.check_room()
                    result = await route.handler(request)
            else:
                result = await route.handler(request)
            if isinstance(result, Response):
                status, sent, body = _as_reply(result)
            else:
                body = result if type(result) is bytes else to_json(result)
                status, sent = 200, _JSON % len(body)
        except HttpError as error:
            status, sent, body = refusal(error, is_page=b"text/html" in headers.get(b"accept", b""))
        except GuardrailsError as error:  # the request's fields, or else the store or the log
            status, sent, body = refusal(HttpError(400 if isinstance(error, HookCallError) else 503, str(error)))
        if b"x-request-id" in headers:  # the parser has refused any value with a line break in it
            sent += b"x-request-id: %b\r\n" % headers[b"x-request-id"]
        request.reserve(len(body), may_refuse=False)
        return status, sent, body

    def _match(self, request: Request) -> Route:
        path, methods = unquote(re.sub(rb"^https?://[^/?]*|\?.*", b"", request.url)), []
        for pattern, route in self._patterns:
            if found := pattern.match(path):
                if route.method == request.method:
                    request.path_params = found.groupdict()
                    return route
                methods.append(route.method)
        if methods:
            raise HttpError(405, f"this route takes {' or '.join(methods)}", {"allow": ", ".join(methods)})
        raise HttpError(404, "there is no such route; /openapi.json lists them")


def refusal(error: HttpError, is_page: bool = False) -> Reply:
    headers = error.headers | ({"www-authenticate": "Bearer"} if error.status == 401 else {})
    if is_page and error.status == 401:
        return _as_reply(sign_in_page(headers))
    return _as_reply(json_response({"error": str(error)}, error.status, headers))


def _as_reply(response: Response) -> Reply:
    for name, value in _DEFAULTS.items():
        response.headers.setdefault(name, value)
    lines = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
    return response.status_code, lines + _ALWAYS, bytes(response.body)

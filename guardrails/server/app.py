"""The ASGI application. Every request passes the same checks here before it reaches its route."""

from typing import Any

from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from guardrails.engine.hook_calls import HookCallError
from guardrails.errors import GuardrailsError
from guardrails.server.console import sign_in_page
from guardrails.server.messages import HttpError, Request, Route, Service, check_size, json_response, to_json
from guardrails.server.routes import ROUTES

_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON = [(b"content-type", b"application/json"), *_ALWAYS]
_DEFAULTS = {
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class Application:
    def __init__(self, service: Service) -> None:
        self.service = service
        # Starlette's own router and middleware would cost more than a decision does.
        self._exact = {(route.method, route.path): route for route in ROUTES if "{" not in route.path}
        self._patterns = [(compile_path(route.path)[0], route) for route in ROUTES]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        headers, service = dict(scope["headers"]), self.service
        try:
            service.access.check_site(headers)
            route = self._exact.get((scope["method"], scope["path"])) or self._match(scope)
            request = Request(scope, receive)
            request.service = service
            if route.needs:
                request.identity = identity = await service.access.identify(headers, route.method)
                if not any(map(identity.can.__contains__, route.needs)):
                    raise HttpError(403, f"this needs the permission `{'` or `'.join(route.needs)}`")
            check_size(int(headers.get(b"content-length", 0)))
            result = await route.handler(request)
        except (HttpError, GuardrailsError) as error:
            result = _refusal(error, is_page=b"text/html" in headers.get(b"accept", b""))
        if isinstance(result, Response):
            for name, value in _DEFAULTS.items():
                result.headers.setdefault(name, value)
            status, sent, body = result.status_code, [*result.raw_headers, *_ALWAYS], result.body
        else:
            body = result if type(result) is bytes else to_json(result)
            status, sent = 200, [*_JSON, (b"content-length", b"%d" % len(body))]
        if b"x-request-id" in headers:
            sent.append((b"x-request-id", headers[b"x-request-id"]))
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": body})
        return None

    def _match(self, scope: Scope) -> Route:
        methods = []
        for pattern, route in self._patterns:
            if found := pattern.match(scope["path"]):
                if route.method == scope["method"]:
                    scope["path_params"] = found.groupdict()
                    return route
                methods.append(route.method)
        if methods:
            raise HttpError(405, f"this route takes {' or '.join(methods)}", allow=", ".join(methods))
        raise HttpError(404, "there is no such route; /openapi.json lists them")

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self.service.guard.close()
        self.service.access.tokens.close()
        await send({"type": "lifespan.shutdown.complete"})


def _refusal(error: Any, is_page: bool) -> Response:
    if not isinstance(error, HttpError):  # the request's fields, or else the store or the log
        error = HttpError(400 if isinstance(error, HookCallError) else 503, str(error))
    headers = error.headers | ({"www-authenticate": "Bearer"} if error.status == 401 else {})
    if is_page and error.status == 401:
        return sign_in_page(headers)
    return json_response({"error": str(error)}, error.status, headers)

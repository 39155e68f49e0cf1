"""The server behind the proxy: where it is, and how to connect to it."""

import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from .errors import ServerError
from .message_limit import MAX_MESSAGE_BYTES, STDIO_ENCODING, TOO_LARGE

MAX_TOOL_PAGES = 1000
SESSION_HEADER = "mcp-session-id"
_CONNECT_TIMEOUT = 30.0
_NO_SESSION = re.compile(rb"(no valid|invalid|unknown|expired) session", re.IGNORECASE)
_ADVICE = {
    401: "it needs credentials, or those given with `--header` are wrong or have expired",
    403: "the credentials given with `--header`, if any, do not allow this",
    429: "try again later",
}


class HttpStatusError(httpx2.RequestError):
    """The SDK fails only the one request for an error of this class, and gives it as the cause."""


class _LimitedBody(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise HttpStatusError(f"sent an answer that {TOO_LARGE}")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _drop_empty_session(request: httpx2.Request) -> None:
    """The SDK puts its session id on every request, and a new `initialize` must have none."""
    if request.headers.get(SESSION_HEADER) == "":
        del request.headers[SESSION_HEADER]


async def _read_status(response: httpx2.Response) -> None:
    """The SDK would report each of these as "an error response", and nothing more."""
    status, request = response.status_code, response.request
    if request.method != "POST":
        return
    if "event-stream" not in response.headers.get("content-type", ""):  # the SDK limits each event
        response.stream = _LimitedBody(response.stream)
    # The specification says 404 for a session that has ended. The reference server, and those copied from it, say 400.
    if status == 400 and SESSION_HEADER in request.headers and _NO_SESSION.search(await response.aread()):
        response.status_code = 404
    elif status in _ADVICE or (status >= 500 and "json" not in response.headers.get("content-type", "")):
        advice = _ADVICE.get(status, "try again later")
        raise HttpStatusError(f"answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}; {advice}")


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


class Target:
    """`address` is a URL, or a command and its arguments. `timeout` is the longest silence, in seconds."""

    def __init__(
        self, address: str | Sequence[str], headers: Mapping[str, str] | None = None, timeout: float = 300.0
    ) -> None:
        self.timeout = timeout
        self._address = address
        self._headers = headers
        self.is_remote = isinstance(address, str)
        self.name = _host_of(address) if isinstance(address, str) else _program_of(address)
        """For messages. It leaves out arguments and paths, which may hold credentials."""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Any]:
        """The SDK's pair of message streams."""
        if isinstance(self._address, str):
            timeout = httpx2.Timeout(_CONNECT_TIMEOUT, read=None)
            hooks: dict[str, list[Any]] = {"request": [_drop_empty_session], "response": [_read_status]}
            async with (
                httpx2.AsyncClient(headers=self._headers, timeout=timeout, event_hooks=hooks) as http,
                streamable_http_client(
                    self._address,
                    http_client=http,
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                    keep_open_on_network_error=True,
                ) as streams,
            ):
                yield streams
        else:
            # The server gets the environment that its client meant for it, less the key that seals the log.
            environment = {name: value for name, value in os.environ.items() if not name.startswith("GUARDRAILS_")}
            program, *arguments = self._address
            command = StdioServerParameters(command=program, args=arguments, env=environment, encoding=STDIO_ENCODING)
            async with stdio_client(command, sys.__stderr__ or sys.stderr) as streams:
                yield streams

    def list_tools(self) -> list[dict[str, Any]]:
        try:
            return anyio.run(self._list_tools)
        except Exception as error:
            raise ServerError(f"cannot list the tools of `{self.name}`: {describe(error)}") from error

    async def _list_tools(self) -> list[dict[str, Any]]:
        tools: list[dict[str, Any]] = []
        cursor = None
        with anyio.fail_after(self.timeout):
            async with Client(self.connect()) as client:
                for _ in range(MAX_TOOL_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
                    if not (cursor := page.next_cursor):
                        return tools
        raise ServerError(f"the list has more than {MAX_TOOL_PAGES:,} pages")


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error.__cause__, HttpStatusError):
        return f"it {error.__cause__}"
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if is_url(url) and parts.hostname:
            return parts.hostname if parts.port is None else f"{parts.hostname}:{parts.port}"
    except ValueError:
        pass
    raise ServerError("the server's URL must be `http://` or `https://`, a host, and an optional port and path")


def _program_of(command: Sequence[str]) -> str:
    if not command:
        raise ServerError("the server's command is empty")
    if shutil.which(command[0]) is None:
        advice = "give a URL with `--url`" if is_url(command[0]) else "give its full path"
        raise ServerError(f"cannot find the server's program `{command[0]}`; {advice}")
    return os.path.basename(command[0])

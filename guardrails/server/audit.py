"""The auditor's console: the report's views over the whole log."""

import asyncio
import multiprocessing
import signal
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from guardrails.audit.render.page import asset
from guardrails.audit.render.page import page as views
from guardrails.engine.background import in_thread
from guardrails.errors import GuardrailsError
from guardrails.server import console
from guardrails.server.audit_index import LogIndex, Query
from guardrails.server.messages import HttpError, Route, validated
from guardrails.server.request import Request

IDLE_SECONDS = 10
"""How often the index catches up with the log when nobody is searching."""
LATEST_BYTES = 4 * 2**20
"""How much of the log's end is searched while the index of the whole log is being built."""


class Page(BaseModel):
    model_config = ConfigDict(str_max_length=1_000)
    offset: int = Field(0, ge=0, lt=10**12)
    limit: int = Field(50, ge=1, le=200)
    search: str = Field("", pattern=r"^[^\x00]*$")
    session: str = ""


class Filters(Page):
    user: str = Field("", pattern=r"^[^\x00]*$")
    effect: str = Field("", pattern="^(|allow|rewrite|ask|deny|note|open|approved|rejected|expired)$")
    tool: str = ""
    rule: str = ""
    id: str = Field("", description="A question's id, to find it and its answers")
    since: str = Field("", pattern=r"^([0-9]{4}-[0-9]{2}-[0-9]{2})?$")
    until: str = Field("", pattern=r"^([0-9]{4}-[0-9]{2}-[0-9]{2})?$")
    oldest: str = Field("", description="Any value puts the oldest first")


class IndexProcess:
    """The index has a process of its own, started at the first query, so that reading a long log delays no decision."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._pipe: Any = None
        self._turn = asyncio.Lock()

    async def ask(self, view: str, query: Query) -> Any:
        async with self._turn:
            return await in_thread(self._ask, view, query)

    def _ask(self, view: str, query: Query) -> Any:
        if self._pipe is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            with theirs:
                context.Process(target=_answer_queries, args=(theirs, self._log), daemon=True).start()
        try:
            self._pipe.send((view, query))
            result = self._pipe.recv()
        except (OSError, EOFError):
            result = "its index stopped; try again"
        if isinstance(result, str):
            self._pipe = None
            raise HttpError(503, f"the log cannot be searched: {result}")
        return result


def _answer_queries(pipe: Any, log: Path) -> None:
    """Ends when the service closes the pipe, or after sending an error as text."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    index, latest, share = LogIndex(log), None, 0.0
    with suppress(EOFError, ConnectionError):
        try:
            while True:
                request = pipe.recv() if pipe.poll(IDLE_SECONDS if share == 1 else 0) else None
                if not (request and latest):  # while the index is being built, a query does not wait for a step of that
                    share = index.read_more()
                    latest = None if share == 1 else latest or LogIndex(log, LATEST_BYTES)
                if request and latest:
                    pipe.send(_from_latest(latest, *request) | {"reading": share})
                elif request:
                    pipe.send(getattr(index, request[0])(request[1]))
        except (GuardrailsError, OSError, sqlite3.Error) as error:
            pipe.send(str(error))


def _from_latest(latest: LogIndex, view: str, query: Query) -> Any:
    if view == "overview":  # its figures would pass for the whole log's
        return {}
    while latest.read_more() < 1:
        pass
    return getattr(latest, view)(query)


def route(view: str, model: type[BaseModel] | None, summary: str) -> Route:
    async def handler(request: Request) -> Any:
        service = request.service
        if service.log is None:
            raise HttpError(404, "this service keeps no decision log")
        given = validated(model, request.query, strict=False).model_dump() if model else {}
        query = {name: value for name, value in given.items() if value != ""}
        service.log_index = service.log_index or IndexProcess(service.log)
        return await service.log_index.ask(view, query)

    handler.__doc__ = f"{summary} An answer with `reading` covers only the latest records, or none; ask again."
    return Route("GET", f"/v1/audit/{view}", ("audit",), handler, returns={"type": "object"}, query=model, at_once=1)


async def page(request: Request) -> Response:
    """The auditor's console."""
    return console.page(_html())


@cache
def _html() -> str:
    return views("Decision log", asset("audit_source.js", __package__))


ROUTES = [
    Route("GET", "/audit", ("audit",), page),
    route("overview", None, "Counts over the whole log, and the state of its chain."),
    route("rows", Filters, "The records that pass every filter, latest first."),
    route("sessions", Page, "Sessions, latest first."),
]

"""The server's tools: their schemas, and which of them a client is shown."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import anyio
from mcp.shared.inbound import x_mcp_header_map

from guardrails import ToolDefinitionError, ToolSchema
from guardrails.host import (
    NOTICE_KEY,
    ArgumentError,
    GuardBinding,
    declared_types,
)

from . import wire
from .errors import ServerError
from .target import MAX_TOOL_PAGES
from .wire import Json

MAX_LIST_AGE = 30.0
"""In seconds. Not every server says when its list changes."""
_COMPOSITIONS = ("$ref", "allOf", "anyOf", "oneOf")
"""With these, a schema may forbid a property elsewhere than under its own `properties`."""


class ListedTool:
    """A tool that is not listed, or not in a form that can be read, gets a schema that no arguments fit."""

    def __init__(self, name: str, definition: Json | None) -> None:
        self.definition = definition or {}
        self._problem = "the server lists no tool of that name"
        self.listed: ToolSchema | None = None
        if definition is not None:
            try:
                self.listed = ToolSchema.of({"name": name, "parameters": definition.get("inputSchema")})
            except ToolDefinitionError as error:
                self._problem = str(error)
        parameters = self.listed.parameters if self.listed else {}
        self._declared = wire.part(parameters, "properties")
        self._folded = {key.casefold(): key for key in self._declared}
        # Python servers parse a JSON string given for these. We parse it first, so the server gets what was judged.
        self._decoded = [key for key, each in self._declared.items() if not _is_text(each, parameters)]
        self.schema = ToolSchema(name, parameters, self._convert)

    def _convert(self, args: Json) -> Json:
        if self.listed is None:
            raise ArgumentError(self._problem)
        for key in args.keys() - self._declared.keys():
            # Go's JSON decoder, for one, would take `Amount` for the `amount` that was judged.
            if declared := self._folded.get(key.casefold()):
                raise ArgumentError(f"`{key[:100]}`: the tool spells it `{declared}`")
        return self.listed.convert(args | {key: _decoded(args[key]) for key in self._decoded if key in args})

    @cached_property
    def header_map(self) -> dict[tuple[str, ...], str]:
        """The arguments that stateless HTTP repeats in headers."""
        return x_mcp_header_map(self.schema.parameters)

    @cached_property
    def wraps_result(self) -> bool:
        """Python servers put a value that is not an object under `result`. A user's class has a capitalised title."""
        output = wire.part(self.definition, "outputSchema")
        is_class = str(output.get("title", ""))[:1].isupper() and not output.get("x-fastmcp-wrap-result")
        return not is_class and list(wire.part(output, "properties")) == ["result"]


def _is_text(schema: Any, root: Mapping[str, Any]) -> bool:
    kinds = declared_types(schema, root)
    return "string" in kinds and all(kind in ("string", "integer", "number", "boolean", "null") for kind in kinds)


def _decoded(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if not isinstance(parsed := json.loads(value), str | int | float):
                return parsed
    return value


class Catalog:
    def __init__(self, binding: GuardBinding, send: Callable[[str, Json], Awaitable[Json]]) -> None:
        self._binding = binding
        self._send = send
        self._tools: dict[str, ListedTool] = {}
        self._good_until = 0.0
        self._fetching = anyio.Lock()
        self.changes = 0
        self._treatments: dict[str, tuple[bool, ...]] = {}
        """For each tool that the client has asked to see: what decided how it was shown."""

    def take_policy_change(self) -> bool:
        """Whether the rules in force would show the tools differently. It is true once for each such change."""
        old, self._treatments = self._treatments, {name: _treatment(self._binding, name) for name in self._treatments}
        return old != self._treatments

    def expire(self) -> None:
        self._good_until = 0.0
        self.changes += 1

    async def tool(self, name: str, params: Json) -> ListedTool:
        """`params` are those of the call that needs it."""
        if not self._knows(name):
            async with self._fetching:
                if not self._knows(name):
                    await self._fetch(wire.envelope(params))
        return self._tools.get(name) or ListedTool(name, None)

    def _knows(self, name: str) -> bool:
        return name in self._tools and time.monotonic() < self._good_until

    async def _fetch(self, params: Json) -> None:
        changes, definitions = self.changes, []
        for _ in range(MAX_TOOL_PAGES):
            page = await self._send("tools/list", params)
            definitions += _definitions(page)
            if not page.get("nextCursor"):
                return self._adopt(definitions, changes)
            params = params | {"cursor": page["nextCursor"]}
        raise ServerError(f"the server's list of tools has more than {MAX_TOOL_PAGES:,} pages")

    def _adopt(self, definitions: list[Json], changes: int) -> None:
        """`changes` is the count from before the list was asked for: after a further one, it may be out of date."""
        known, self._tools = self._tools, {}
        for definition in definitions:
            name = definition["name"]
            is_same = name in known and known[name].definition == definition
            self._tools[name] = known[name] if is_same else ListedTool(name, definition)
        self._good_until = time.monotonic() + MAX_LIST_AGE if changes == self.changes else 0.0
        self._binding.register_tools(tool.listed for tool in self._tools.values() if tool.listed)

    def shown(self, params: Json, page: Json, changes: int) -> Json:
        """A page that the client asked for, as the client should see it."""
        definitions, binding = _definitions(page), self._binding
        self._treatments |= {each["name"]: _treatment(binding, each["name"]) for each in definitions}
        if params.get("cursor") or page.get("nextCursor"):
            self.expire()
        else:
            self._adopt(definitions, changes)
        return page | {"tools": [_as_shown(binding, each) for each in definitions if _can_be_called(binding, each)]}


def _definitions(page: Json) -> list[Json]:
    tools: Any = page.get("tools")
    if not isinstance(tools, list):
        raise ServerError("the server's answer to `tools/list` has no list of tools")
    return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]


def _treatment(binding: GuardBinding, name: str) -> tuple[bool, ...]:
    return binding.always_denies(name), binding.may_change_result(name), binding.may_change_args(name)


def _can_be_called(binding: GuardBinding, definition: Json) -> bool:
    needs_task = wire.part(definition, "execution").get("taskSupport") == "required"
    return not (needs_task or binding.always_denies(definition["name"]))


def _as_shown(binding: GuardBinding, definition: Json) -> Json:
    """A client rejects a result that breaks the output schema, so none is promised where a rule may rewrite."""
    shown = {key: value for key, value in definition.items() if key != "execution"}
    name, output = definition["name"], wire.part(definition, "outputSchema")
    has_notice = bool(output) and binding.may_change_args(name)
    if binding.may_change_result(name) or (has_notice and not output.keys().isdisjoint(_COMPOSITIONS)):
        shown.pop("outputSchema", None)
    elif has_notice:
        shown["outputSchema"] = output | {
            "properties": wire.part(output, "properties") | {NOTICE_KEY: {"type": "string"}}
        }
    return shown

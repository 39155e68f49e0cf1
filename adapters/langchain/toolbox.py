"""The schemas of LangChain tools."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, Tool
from langgraph.prebuilt.tool_node import _get_all_injected_args
from pydantic import BaseModel, create_model

from guardrails.engine.guard import Guard
from guardrails.engine.tools.schemas import ArgumentError, Arguments, LenientSchema, ToolSchema

MAX_CACHED_TOOLS = 4096
_SINGLE_INPUT = "tool_input"
_CATCH_ALLS = ("args", "kwargs")


class Signature(NamedTuple):
    schema: ToolSchema
    injected: frozenset[str]
    """The parameters that LangChain fills in. The model's values for them are neither judged nor used."""
    source: object
    """Held so that its `id`, which is the cache's key, is not given to another."""


class Toolbox:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._signatures: dict[tuple[str, int], Signature] = {}

    def signature(self, tool: BaseTool) -> Signature:
        key = _key(tool)
        found = self._signatures.get(key)
        if found is None:
            if len(self._signatures) >= MAX_CACHED_TOOLS:
                self._signatures.clear()
            found = self._signatures.setdefault(key, _signature(tool))
            self._guard.meet_tools([found.schema])
        return found

    def meet(self, tools: Iterable[Any]) -> None:
        """Check the rules against tools, all at once: a name that seems misspelt may be that of another of them."""
        new = {
            key: _signature(tool)
            for tool in tools
            if isinstance(tool, BaseTool) and (key := _key(tool)) not in self._signatures
        }
        if new:
            self._guard.meet_tools(each.schema for each in new.values())
            self._signatures = new | (self._signatures if len(self._signatures) < MAX_CACHED_TOOLS else {})

    def knows(self, tool: BaseTool) -> bool:
        return _key(tool) in self._signatures


def _source(tool: BaseTool) -> object:
    return type(tool) if tool.args_schema is None else tool.args_schema


def _key(tool: BaseTool) -> tuple[str, int]:
    """Not the tool itself, since middleware copies tools on every call."""
    return tool.name, id(_source(tool))


def _signature(tool: BaseTool) -> Signature:
    found = _get_all_injected_args(tool)
    injected = frozenset({*found.all_injected_keys, *filter(None, [found.runtime])})
    converter: Callable[[Arguments], Arguments] | None = None
    if isinstance(tool.args_schema, dict):
        parameters = tool.args_schema
    elif isinstance(tool, Tool) and tool.args_schema is None:
        parameters, converter = {"type": "object", "properties": tool.args}, _single_input
    else:
        model: Any = tool.get_input_schema()
        shown: Any = tool.tool_call_schema
        if issubclass(model, BaseModel):
            parameters = shown.model_json_schema(by_alias=False, schema_generator=LenientSchema)
            converter = _converter(model, injected, keeps_extras=tool.args_schema is None)
        else:
            parameters, converter = shown.schema(by_alias=False), _pydantic_1_converter(tool, shown)
    return Signature(ToolSchema(tool.name, parameters, converter, tool.description), injected, _source(tool))


def _single_input(args: Arguments) -> Arguments:
    """Such a tool takes its one value under any name, so rules get it under a fixed one."""
    if len(args) != 1:
        raise ArgumentError("the tool takes exactly one")
    return {_SINGLE_INPUT: next(iter(args.values()))}


def _converter(
    model: type[BaseModel], injected: frozenset[str], keeps_extras: bool
) -> Callable[[Arguments], Arguments]:
    """By the tool's own model, validators included: the schema that the model is shown has lost those."""
    optional: dict[str, Any] = dict.fromkeys(injected & model.model_fields.keys(), (Any, None))
    if optional:
        model = create_model(model.__name__, __base__=model, **optional)
    fields = model.model_fields
    left_out = {*injected, *(name for name, field in fields.items() if field.exclude)}
    keeps_extras &= "kwargs" in fields

    def convert(args: Arguments) -> Arguments:
        # By name too, since arguments that a rule rewrote come back under the names that the function has.
        valid = model.model_validate(args, by_name=True)
        converted = {
            name: value
            for name, value in valid
            if name not in left_out and (name not in _CATCH_ALLS or name in valid.model_fields_set)
        }
        return args | converted if keeps_extras else converted

    return convert


def _pydantic_1_converter(tool: BaseTool, shown: Any) -> Callable[[Arguments], Arguments]:
    from pydantic.v1 import ValidationError

    full: Any = tool.get_input_schema()
    model = full if full.__fields__.keys() == shown.__fields__.keys() else shown

    def convert(args: Arguments) -> Arguments:
        try:
            return dict(model.parse_obj(args))
        except ValidationError as error:
            raise ArgumentError.listing((each["loc"], each["type"]) for each in error.errors()) from None

    return convert

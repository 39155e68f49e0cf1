"""Building a `ToolSchema` from what frameworks know about a tool."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from guardrails.cel.check.json_schemas import keyword, with_parts_merged
from guardrails.engine.tools.schemas import ArgumentError, Arguments, ToolDefinitionError, ToolSchema

MAX_CACHED_SCHEMAS = 1024
_CATCH_ALLS = ("args", "kwargs")


def model_parameters(model: Any) -> dict[str, Any]:
    """The JSON Schema of a pydantic model, of version 1 or 2, with fields under their names and not their aliases."""
    from pydantic import BaseModel

    from guardrails.engine.tools.lenient_schema import LenientSchema

    is_current = issubclass(model, BaseModel)
    schema = model.model_json_schema(False, schema_generator=LenientSchema) if is_current else model.schema(False)
    return dict(schema)


def model_converter(
    model: Any, injected: Collection[str] = (), keeps_extras: bool = False
) -> Callable[[Arguments], Arguments]:
    """Converts by a pydantic model, validators included. `injected` names the fields that the host fills in."""
    from pydantic import BaseModel, create_model

    if not issubclass(model, BaseModel):
        return _pydantic_1_converter(model, injected)
    optional: dict[str, Any] = dict.fromkeys(model.model_fields.keys() & injected, (Any, None))
    if optional:
        model = create_model(model.__name__, __base__=model, **optional)
    left_out = {*injected, *(name for name, field in model.model_fields.items() if field.exclude)}
    keeps_extras &= "kwargs" in model.model_fields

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


def _pydantic_1_converter(model: Any, injected: Collection[str]) -> Callable[[Arguments], Arguments]:
    from pydantic import v1

    optional: dict[str, Any] = dict.fromkeys(model.__fields__.keys() & injected, (Any, None))
    if optional:
        model = v1.create_model(model.__name__, __base__=model, **optional)

    def convert(args: Arguments) -> Arguments:
        try:
            return {name: value for name, value in model.parse_obj(args) if name not in injected}
        except v1.ValidationError as error:
            raise ArgumentError.listing((each["loc"], each["type"]) for each in error.errors()) from None

    return convert


def declared_types(schema: Any, root: Mapping[str, Any]) -> list[Any]:
    """The JSON types that a part of the schema `root` allows, through references and unions. `None` is any type."""
    schema = with_parts_merged(schema, root)
    options = keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list) or [schema]
    declared = [with_parts_merged(each, root).get("type", schema.get("type")) for each in options]
    return [kind for each in declared for kind in (each if isinstance(each, list) else [each])]


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def keyword_schema(function: Callable[..., Any], name: str, injected: tuple[str, ...]) -> ToolSchema | None:
    """For a host that passes a function only the keywords that it names. `None` if its signature cannot be read."""
    with suppress(ToolDefinitionError, ValueError):
        parameters = inspect.signature(function).parameters.values()
        unfilled = [each.name for each in parameters if each.kind is each.VAR_POSITIONAL]
        exact = ToolSchema.of_function(function, name, skip=(*injected, *unfilled))
        names = exact.parameters.get("properties", {})
        return ToolSchema(
            name,
            {**exact.parameters, "additionalProperties": False},
            lambda args: exact.convert({key: value for key, value in args.items() if key in names}),
        )
    return None


def cached_schema(name: str, parameters: Mapping[str, Any] | None) -> ToolSchema:
    """For a host that declares its tools anew at every step: equal declarations share one converter."""
    return _schema_from_json(name, json.dumps(parameters or {"type": "object"}, default=str))


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def _schema_from_json(name: str, parameters: str) -> ToolSchema:
    return ToolSchema(name, json.loads(parameters))


def unknown_tool_schema(name: str) -> ToolSchema:
    """For a name that the model made up. No arguments fit it, so the call is a logged denial."""

    def refuse(args: object) -> NoReturn:
        raise ArgumentError("no tool of that name is on offer")

    return ToolSchema(name, {}, refuse)

"""Converting arguments by a JSON Schema, as pydantic would convert them for a function of that shape."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from guardrails.cel.types import follow_reference, keyword
from guardrails.engine.schemas import ArgumentError, Arguments

_MAX_DEPTH = 32
_SCALARS: dict[str, Any] = {
    "string": core_schema.str_schema(),
    "integer": core_schema.int_schema(),
    "boolean": core_schema.bool_schema(),
    "null": core_schema.none_schema(),
    "number": core_schema.union_schema(
        [core_schema.int_schema(), core_schema.float_schema(allow_inf_nan=False)],
        custom_error_type="finite_number",
    ),
}
# What conversion does not enforce. Only a schema that has one of these pays for the slower, complete validator.
_CONSTRAINTS = frozenset(
    {
        *("const", "multipleOf", "maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum"),
        *("maxLength", "minLength", "pattern", "maxItems", "minItems", "uniqueItems", "contains", "prefixItems"),
        *("maxProperties", "minProperties", "patternProperties", "propertyNames", "dependentRequired"),
        *("dependentSchemas", "dependencies", "allOf", "oneOf", "not", "if"),
    }
)


def converter_for(schema: Mapping[str, Any]) -> Callable[[Arguments], Arguments]:
    translation = _Translation(schema)
    shape = translation.shape({"type": "object", **schema}, 0)
    convert: Callable[[Arguments], Arguments] = SchemaValidator(
        core_schema.definitions_schema(shape, list(translation.definitions.values()))
    ).validate_python
    if not translation.has_constraints:
        return convert
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    # With an empty registry, a reference to another document is never fetched.
    validator = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())

    def convert_and_validate(args: Arguments) -> Arguments:
        converted = convert(args)
        if errors := [error for error in validator.iter_errors(converted) if not _is_own_default(error)]:
            raise ArgumentError.listing((error.absolute_path, _complaint(error)) for error in errors)
        return converted

    return convert_and_validate


def _is_own_default(error: Any) -> bool:
    return isinstance(error.schema, Mapping) and error.schema.get("default", error) == error.instance


def _complaint(error: Any) -> str:
    return f"input should satisfy {error.validator} {str(error.validator_value)[:200]}"


class _Translation:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self.definitions: dict[str, Any] = {}
        self.has_constraints = False
        self._root = root

    def shape(self, schema: Any, depth: int) -> Any:
        if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
            return core_schema.any_schema()
        self.has_constraints |= not _CONSTRAINTS.isdisjoint(schema)
        if isinstance(reference := schema.get("$ref"), str):
            if reference not in self.definitions:
                self.definitions[reference] = None
                target = self.shape(follow_reference(reference, self._root), depth + 1)
                self.definitions[reference] = core_schema.chain_schema([target]) | {"ref": reference}
            return core_schema.definition_reference_schema(reference)
        if len(parts := schema.get("allOf", ())) == 1 and "properties" not in schema:
            return self.shape(parts[0], depth + 1)
        declared = schema.get("type", "object" if "properties" in schema else None)
        if isinstance(declared, list):
            shape = self._either([{**schema, "type": each, "enum": None} for each in declared], depth)
        elif declared is None:
            shape = self._either(schema.get("anyOf") or schema.get("oneOf") or [None], depth)
        else:
            self.has_constraints |= "anyOf" in schema
            shape = self._typed(declared, schema, depth)
        if choices := schema.get("enum"):
            shape = core_schema.chain_schema([shape, core_schema.literal_schema(list(choices))])
        return core_schema.nullable_schema(shape) if schema.get("nullable") else shape

    def _either(self, options: list[Any], depth: int) -> Any:
        shapes = [self.shape(option, depth + 1) for option in options]
        present = [shape for shape in shapes if shape is not _SCALARS["null"]] or shapes
        shape = present[0] if len(present) == 1 else core_schema.union_schema(present)
        return core_schema.nullable_schema(shape) if len(present) < len(shapes) else shape

    def _typed(self, declared: str, schema: Mapping[str, Any], depth: int) -> Any:
        if declared == "array":
            return core_schema.list_schema(
                self.shape(None if "prefixItems" in schema else schema.get("items"), depth + 1)
            )
        if declared != "object":
            return _SCALARS.get(declared, core_schema.any_schema())
        required = keyword(schema, "required", list)
        fields = {}
        for name, inner in {**dict.fromkeys(required), **keyword(schema, "properties", dict)}.items():
            shape = self.shape(inner, depth + 1)
            has_default = isinstance(inner, Mapping) and "default" in inner
            if has_default:
                shape = core_schema.nullable_schema(shape) if inner["default"] is None else shape
                shape = core_schema.with_default_schema(shape, default=inner["default"])
            fields[name] = core_schema.typed_dict_field(shape, required=name in required and not has_default)
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        if others is False:
            return core_schema.typed_dict_schema(fields, extra_behavior="forbid")
        return core_schema.typed_dict_schema(
            fields, extra_behavior="allow", extras_schema=self.shape(others, depth + 1)
        )

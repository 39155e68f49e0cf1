"""Converting arguments by a JSON Schema, as pydantic would convert them for a function of that shape.

Types, defaults, choices, bounds, lengths and patterns are enforced. Keywords that say nothing about what a value
becomes, such as `not`, `if` and `uniqueItems`, are left to the tool.
"""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import PydanticCustomError, SchemaError, SchemaValidator, core_schema

from guardrails.cel.check.json_schemas import follow_reference, keyword, with_parts_merged

_MAX_DEPTH = 32
MAX_UNION_NESTING = 20
"""Under a union that contains itself, each level of a value may double the time that it takes to convert."""
_NO_OPTION_FITS: dict[str, Any] = {"custom_error_type": "union", "custom_error_message": "input fits none of its forms"}
_NULL = core_schema.none_schema()
_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_LIMITS = {*_BOUNDS, "minLength", "maxLength", "pattern", "minItems", "maxItems"}
_LIMITED_TYPES = {int: "number", float: "number", str: "string", list: "array"}


def converter_for(schema: Mapping[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    translation = _Translation(schema)
    shape = translation.shape({"type": "object", **schema}, 0)
    if translation.has_unions and translation.is_recursive:
        shape = core_schema.no_info_before_validator_function(_refuse_deep, shape)
    return SchemaValidator(core_schema.definitions_schema(shape, [*translation.definitions.values()])).validate_python


def _refuse_deep(args: Any) -> Any:
    level = [args]
    for _ in range(MAX_UNION_NESTING):
        inside = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = list({id(item): item for item in inside if type(item) in (dict, list)}.values())
    if level:
        raise PydanticCustomError("too_deep", f"they are nested more than {MAX_UNION_NESTING} levels deep")
    return args


def _numbers(schema: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {ours: schema[theirs] for theirs, ours in names.items() if type(schema.get(theirs)) in (int, float)}


def _lengths(schema: Mapping[str, Any], unit: str) -> dict[str, Any]:
    given = _numbers(schema, {f"min{unit}": "min_length", f"max{unit}": "max_length"})
    return {name: max(0, int(length)) for name, length in given.items()}


def _number(declared: str, schema: Mapping[str, Any]) -> Any:
    shape: Any = core_schema.int_schema()
    if declared == "number":
        options = [shape, core_schema.float_schema(allow_inf_nan=False)]
        shape = core_schema.union_schema(options, custom_error_type="finite_number")
    if not (bounds := _numbers(schema, _BOUNDS)):
        return shape
    check = SchemaValidator(core_schema.float_schema(**bounds)).validate_python
    return core_schema.no_info_after_validator_function(lambda number: (check(number), number)[1], shape)


def _string(schema: Mapping[str, Any]) -> Any:
    lengths = _lengths(schema, "Length")
    shape = core_schema.str_schema(pattern=keyword(schema, "pattern", str) or None, **lengths)
    try:
        SchemaValidator(shape)
    except SchemaError:  # a pattern that cannot be matched in linear time
        return core_schema.str_schema(**lengths)
    return shape


class _Translation:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self.definitions: dict[str, Any] = {}
        self.has_unions = self.is_recursive = False
        self._root = root

    def shape(self, schema: Any, depth: int) -> Any:
        if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
            return core_schema.any_schema()
        if reference := keyword(schema, "$ref", str):
            if reference not in self.definitions:
                self.definitions[reference] = None
                target = self.shape(follow_reference(reference, self._root), depth + 1)
                self.definitions[reference] = core_schema.chain_schema([target]) | {"ref": reference}
            self.is_recursive |= self.definitions[reference] is None
            return core_schema.definition_reference_schema(reference)
        schema = with_parts_merged(schema, self._root)
        declared = schema.get("type", "object" if "properties" in schema else None)
        options = keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list)
        if isinstance(declared, list):
            shape = self._either([{**schema, "type": each, "enum": None} for each in declared], depth)
        elif options and (declared is None or (declared == "object" and "properties" not in schema)):
            shape = self._either(options, depth)
        else:
            shape = self._typed(declared, schema, depth)
        if choices := [schema["const"]] if "const" in schema else keyword(schema, "enum", list):
            shape = core_schema.chain_schema([shape, core_schema.literal_schema(choices)])
        return core_schema.nullable_schema(shape) if schema.get("nullable") else shape

    def _either(self, options: list[Any], depth: int) -> Any:
        shapes = [self.shape(option, depth + 1) for option in options or [None]]
        present = [shape for shape in shapes if shape is not _NULL] or shapes
        shape = present[0] if len(present) == 1 else core_schema.union_schema(present, **_NO_OPTION_FITS)
        self.has_unions |= len(present) > 1
        return core_schema.nullable_schema(shape) if len(present) < len(shapes) else shape

    def _typed(self, declared: Any, schema: Mapping[str, Any], depth: int) -> Any:
        match declared:
            case "object":
                return self._object(schema, depth)
            case "array":
                items = self.shape(None if "prefixItems" in schema else schema.get("items"), depth + 1)
                return core_schema.list_schema(items, fail_fast=True, **_lengths(schema, "Items"))
            case "string":
                return _string(schema)
            case "integer" | "number":
                return _number(declared, schema)
            case "boolean":
                return core_schema.bool_schema()
            case None if not schema.keys().isdisjoint(_LIMITS):
                return self._untyped(schema, depth)
        return _NULL if declared == "null" else core_schema.any_schema()

    def _untyped(self, schema: Mapping[str, Any], depth: int) -> Any:
        """With no `type`, nothing is converted, and each bound applies to the values of its own kind."""
        choices = {cls.__name__: self._typed(name, schema, depth) for cls, name in _LIMITED_TYPES.items()}
        return core_schema.tagged_union_schema(
            {**choices, "any": core_schema.any_schema()},
            lambda value: type(value).__name__ if type(value) in _LIMITED_TYPES else "any",
        )

    def _object(self, schema: Mapping[str, Any], depth: int) -> Any:
        required = keyword(schema, "required", list)
        fields = {}
        for name, inner in {**dict.fromkeys(required), **keyword(schema, "properties", dict)}.items():
            shape = self.shape(inner, depth + 1)
            described = with_parts_merged(inner, self._root)
            if "default" in described:
                shape = core_schema.nullable_schema(shape) if described["default"] is None else shape
                shape = core_schema.with_default_schema(shape, default=described["default"])
            fields[name] = core_schema.typed_dict_field(shape, required=name in required and "default" not in described)
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        if others is False:
            return core_schema.typed_dict_schema(fields, extra_behavior="forbid")
        return core_schema.typed_dict_schema(
            fields, extra_behavior="allow", extras_schema=self.shape(others, depth + 1)
        )

"""Models that are declared as pydantic's are, and validated by its core, strictly and with no unknown keys.

Importing the rest of pydantic and building its models would take a third of the time of a short command. A field's
type is a scalar, `Any`, `Literal`, `list`, `dict`, a union, another model, or one of these in `Annotated`.
"""

from collections.abc import Callable, Set
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, Union, get_args, get_origin

from pydantic_core import SchemaValidator, core_schema

OMITTED: Any = None
"""The default of a key that may be left out, but not left empty."""
_REQUIRED = object()
_SIMPLE_TYPES = {str: "str", int: "int", float: "float", bool: "bool", NoneType: "none", Any: "any"}


class _Field(NamedTuple):
    default: Any
    alias: str | None
    description: str | None
    bounds: dict[str, int]
    annotation: Any = None


def Field(default: Any = _REQUIRED, *, alias: str | None = None, description: str | None = None, **bounds: int) -> Any:
    """`alias` is the key in the file, if that differs from the attribute. `bounds` are `ge` and `le`."""
    return _Field(default, alias, description, bounds)


def BeforeValidator(function: Callable[[Any], Any], json_schema_input_type: Any = None) -> Callable[[Any], Any]:
    """For `Annotated`: converts the value as it was written, which editors are told has `json_schema_input_type`."""
    return lambda schema: core_schema.no_info_before_validator_function(
        function, schema, json_schema_input_schema=json_schema_input_type and _schema_of(json_schema_input_type)
    )


def AfterValidator(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For `Annotated`: checks a value that has the right type."""
    return lambda schema: core_schema.no_info_after_validator_function(function, schema)


class Model:
    """An instance holds the keys that were given. Defaults are attributes of the class, and must not be changed."""

    model_fields: ClassVar[dict[str, _Field]] = {}

    def __init_subclass__(cls) -> None:
        cls.model_fields = dict(cls.model_fields)
        for name, annotation in cls.__annotations__.items():
            field = given if isinstance(given := vars(cls).get(name, _REQUIRED), _Field) else Field(given)
            cls.model_fields[name] = field._replace(annotation=annotation)
            setattr(cls, name, field.default)

    def __init__(self, values: dict[str, Any] | None = None) -> None:
        self.__dict__ = values or {}

    @property
    def model_fields_set(self) -> Set[str]:
        return vars(self).keys()

    @classmethod
    def model_validate(cls, value: Any) -> Self:
        """Raises `ValidationError`."""
        model_class: type = cls
        model: Self = _validator(model_class).validate_python(value, strict=True)
        return model

    @classmethod
    def model_json_schema(cls, schema_generator: Callable[[], Any]) -> dict[str, Any]:
        return dict(schema_generator().generate(_schema_of(cls)))


@cache
def _validator(model: type) -> SchemaValidator:
    return SchemaValidator(_schema_of(model))


def _schema_of(annotation: Any) -> Any:
    """The core schema of a type. The metadata of an `Annotated` are functions from one core schema to another."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        schema = _schema_of(arguments[0])
        for wrap in arguments[1:]:
            schema = wrap(schema)
        return schema
    if origin is Literal:
        return core_schema.literal_schema(list(arguments))
    if origin in (Union, UnionType):
        return core_schema.union_schema(list(map(_schema_of, arguments)))
    if origin in (list, dict):
        return (core_schema.list_schema if origin is list else core_schema.dict_schema)(*map(_schema_of, arguments))
    return {"type": _SIMPLE_TYPES[annotation]} if annotation in _SIMPLE_TYPES else _model_schema(annotation)


def _model_schema(model: type[Model]) -> Any:
    fields = {
        name: core_schema.typed_dict_field(
            _schema_of(field.annotation) | field.bounds,
            required=field.default is _REQUIRED,
            validation_alias=field.alias,
            metadata=_for_editors(default=field.default, description=field.description),
        )
        for name, field in model.model_fields.items()
    }
    keys = core_schema.typed_dict_schema(fields, extra_behavior="forbid")
    metadata = _for_editors(title=model.__name__, description=model.__doc__)
    return core_schema.no_info_after_validator_function(model, keys, ref=model.__name__, metadata=metadata)


def _for_editors(**keywords: Any) -> dict[str, Any]:
    return {"pydantic_js_updates": {name: value for name, value in keywords.items() if value not in (None, _REQUIRED)}}

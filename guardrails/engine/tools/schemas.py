"""What is known of a tool: the shape of its arguments, and how to make them what it would really receive."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic_core import ValidationError

from guardrails.cel.check.json_schemas import null_defaults
from guardrails.engine.tools.schema_keywords import StandardSchema
from guardrails.errors import GuardrailsError
from guardrails.terminal import lower_start

Arguments = dict[str, Any]
_MAX_REPORTED = 5
_MAX_LISTED = 1000
_MAX_COPIED_DEPTH = 12


class ArgumentError(ValueError):
    """Arguments do not fit a tool. The message is for the model, and quotes no value."""

    @classmethod
    def listing(cls, complaints: Iterable[tuple[Iterable[Any], str]]) -> "ArgumentError":
        """From the path and message of each complaint."""
        described = [f"`{'.'.join(map(_step, path))[:100] or 'args'}`: {message}" for path, message in complaints]
        return cls("; ".join(described[:_MAX_REPORTED]))


class ToolDefinitionError(GuardrailsError, ValueError):
    """An entry of `tools=` cannot be used."""


class ToolSchema:
    """`parameters` is a JSON Schema. `converter` returns new arguments, or raises `ValidationError` or `ArgumentError`.

    With no `converter`, arguments are converted by `parameters`.
    """

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, Any],
        converter: Callable[[Arguments], Arguments] | None = None,
        description: str = "",
    ) -> None:
        self.name = name
        self.parameters = parameters
        self.description = description
        if converter is not None:
            self._converter = converter

    @cached_property
    def _converter(self) -> Callable[[Arguments], Arguments]:
        from guardrails.engine.tools.json_schemas import converter_for

        return converter_for(self._standard.schema)

    @cached_property
    def _standard(self) -> StandardSchema:
        return StandardSchema(self.parameters)

    @property
    def mistakes(self) -> list[str]:
        """The keywords of `parameters` that cannot be enforced, because their meaning is not clear."""
        return [f"in the schema of `{self.name}`, {mistake}" for mistake in self._standard.mistakes]

    @cached_property
    def null_defaults(self) -> frozenset[str]:
        return null_defaults(self.parameters)

    @cached_property
    def converted(self) -> "ToolSchema":
        """The schema for arguments that a decision gave, and that need no more converting."""
        return ToolSchema(self.name, self.parameters, dict)

    def convert(self, args: Arguments) -> Arguments:
        """Raises `ArgumentError`."""
        try:
            return self._converter(args)
        except ValidationError as error:
            if error.error_count() > _MAX_LISTED:
                raise ArgumentError(f"{error.error_count():,} values are of the wrong type") from None
            found = error.errors(include_url=False, include_input=False)
            raise ArgumentError.listing((each["loc"], _complaint(each)) for each in found) from None
        except ArgumentError:
            raise
        except Exception as error:
            raise ArgumentError(f"checking them raised {type(error).__name__}") from error

    @classmethod
    def of(cls, tool: Any) -> "ToolSchema":
        """From a function, or from a definition in our form, OpenAI's, Anthropic's or MCP's."""
        if isinstance(tool, ToolSchema):
            return tool
        if inspect.isroutine(tool) or (callable(tool) and hasattr(tool, "__name__")):
            return cls.of_function(tool)
        definition = tool.get("function", tool) if isinstance(tool, Mapping) else None
        if not isinstance(definition, Mapping) or not isinstance(name := definition.get("name"), str):
            raise ToolDefinitionError("a tool is a function, or a map with a `name` and JSON Schema `parameters`")
        keys = [key for key in ("parameters", "inputSchema", "input_schema") if definition.get(key) is not None]
        parameters = definition[keys[0]] if keys else {"type": "object"}
        is_object = isinstance(parameters, Mapping) and parameters.get("type", "object") in ("object", "OBJECT")
        if not is_object or not isinstance(parameters.get("properties") or {}, Mapping):
            raise ToolDefinitionError(f"the parameters of `{name}` must be the JSON Schema of an object")
        if parameters and not any(key in _OBJECT_KEYWORDS or str(key).startswith("$") for key in parameters):
            raise ToolDefinitionError(f"the parameters of `{name}` are not a JSON Schema; put them under `properties`")
        return cls(name, parameters, description=str(definition.get("description") or ""))

    @classmethod
    def of_function(
        cls, function: Callable[..., Any], name: str | None = None, skip: Iterable[str] = ()
    ) -> "ToolSchema":
        """`skip` names the parameters that the host fills in. `*args` is one argument, a list."""
        from pydantic import ConfigDict, create_model
        from pydantic.fields import FieldInfo

        from guardrails.engine.tools.lenient_schema import LenientSchema

        if not (name := name or getattr(function, "__name__", None)):
            raise ToolDefinitionError("this function has no `__name__`; give the tool a name")
        skip = set(skip)
        parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in skip]
        named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
        config = ConfigDict(extra="allow" if len(named) < len(parameters) else "forbid", arbitrary_types_allowed=True)
        try:
            # Fields are numbered, since a parameter may have a name that pydantic keeps for itself.
            fields: dict[str, Any] = {f"p{index}": _field(function, each) for index, each in enumerate(named)}
            model = create_model(name, __config__=config, **fields)
            schema = model.model_json_schema(schema_generator=LenientSchema)
        except Exception as error:
            raise ToolDefinitionError(f"cannot read the annotations of `{name}`: {error}") from error
        names = [each.name for each in named]
        defaults = {each.name: _default(each) for each in named if _default(each) is not each.empty}
        own_defaults = [key for key, default in defaults.items() if not isinstance(default, FieldInfo)]
        may_edit_input = re.search("'function-(before|wrap)'", repr(model.__pydantic_core_schema__))
        validate = model.__pydantic_validator__.validate_python

        def convert(args: Arguments) -> Arguments:
            # Defaults are not validated, since one may not fit its annotation.
            given = {key: value for key, value in args.items() if defaults.get(key, args) is not value}
            valid = validate(_copied(given, 0) if may_edit_input else given)
            converted = dict(zip(names, vars(valid).values(), strict=False)) | (valid.__pydantic_extra__ or {})
            return converted | {key: defaults[key] for key in own_defaults if key not in given}

        return cls(name, schema, convert, inspect.getdoc(function) or "")


_OBJECT_KEYWORDS = frozenset(
    {
        "type",
        "title",
        "description",
        "properties",
        "required",
        "additionalProperties",
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
    }
)


def _step(step: Any) -> str:
    """A key that is not a name is probably data."""
    return str(step) if re.fullmatch(r"[\w\[\] -]+", str(step)) else "*"


def _complaint(details: Any) -> str:
    if details["type"] in ("value_error", "assertion_error"):
        return "the tool's own check refused it"
    if details["type"] == "union_tag_invalid" or "parsing" in details["type"]:
        # These may go on to quote the value.
        return str(details["msg"]).split(",")[0].split("'")[0].strip().replace("Input", "input")
    if details["type"] == "extra_forbidden":
        return "the tool has no such argument"
    return lower_start(details["msg"])


def _copied(value: Any, depth: int) -> Any:
    """For validators that edit what they are given, which is the caller's."""
    if depth < _MAX_COPIED_DEPTH and type(value) is dict:
        return {key: _copied(item, depth + 1) for key, item in value.items()}
    return [_copied(item, depth + 1) for item in value] if depth < _MAX_COPIED_DEPTH and type(value) is list else value


def underlying_function(function: Any) -> Any:
    """The function whose code runs, behind any decorators, partials and callable objects."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return underlying_function(function.func)
    return function if inspect.isroutine(function) or inspect.isclass(function) else inspect.unwrap(function.__call__)


def _default(parameter: inspect.Parameter) -> Any:
    return () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default


def _field(function: Callable[..., Any], parameter: inspect.Parameter) -> tuple[Any, Any]:
    from pydantic import Field

    annotation: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    namespace = getattr(underlying_function(function), "__globals__", {})
    # One at a time, so that a name imported only for type checkers affects only its own parameter.
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        annotation = get_type_hints(holder, namespace, include_extras=True)["it"]
    except NameError:
        annotation = Any
    if get_origin(annotation) is Iterable:  # pydantic would give a lazy iterator, which no rule can read
        annotation = list[get_args(annotation) or Any]  # type: ignore[misc]
    if parameter.kind is parameter.VAR_POSITIONAL:
        annotation = list[annotation]
    default = _default(parameter)
    return Annotated[annotation, Field(alias=parameter.name)], ... if default is parameter.empty else default


def schemas_by_name(tools: Iterable[Any]) -> dict[str, ToolSchema]:
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise ToolDefinitionError("`tools` is a list of functions or of definitions")
    schemas: dict[str, ToolSchema] = {}
    for tool in tools:
        schema = ToolSchema.of(tool)
        if isinstance(tool, Mapping) and schema.mistakes:
            raise ToolDefinitionError("; ".join(schema.mistakes[:_MAX_REPORTED]))
        if schemas.setdefault(schema.name, schema) is not schema:
            raise ToolDefinitionError(f"there are two tools named `{schema.name}`")
    return schemas

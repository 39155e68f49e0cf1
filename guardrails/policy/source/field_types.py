"""Field types for hand-written files, and readable messages for validation errors."""

import re
from typing import Annotated, Any, TypeVar, get_args

from pydantic_core import ErrorDetails, ValidationError, core_schema

from guardrails.cel.errors import suggest
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.base_model import BeforeValidator, Model
from guardrails.policy.source.located import Located
from guardrails.terminal import lower_start

_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=Model)
_Scalar = str | int | float | bool
_WRITTEN_AS = {"bool_type": "`true` or `false`", "int_type": "a whole number"}
_EXPECTED = {"string_type": "text", "list_type": "a list", "dict_type": "a map"}


def _as_list(value: Any) -> Any:
    if value == []:
        raise ValueError("the list is empty; add an entry, or remove the key")
    return value if isinstance(value, list) else [value]


def _as_expression(value: Any) -> Any:
    """Check only that the value is a scalar. The expression's text is later taken from the file, exactly as written."""
    if isinstance(value, list | dict):
        raise ValueError("YAML reads this as a list or a map, not as an expression; put it in quotes")
    return str(value)


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _as_name(value: Any) -> Any:
    name = _as_text(value)
    if isinstance(name, str) and not (name.isprintable() and re.fullmatch(r"[^/\s](?:[^/]{0,198}[^/\s])?", name)):
        raise ValueError("a name has 1 to 200 visible characters, and no `/`")
    return name


def _one_or_more(several: Any) -> Any:
    written = core_schema.union_schema([several["items_schema"], several | {"min_length": 1}])
    return core_schema.no_info_before_validator_function(_as_list, several, json_schema_input_schema=written)


OneOrMore = Annotated[list[_Item], _one_or_more]
ExpressionText = Annotated[str, BeforeValidator(_as_expression, json_schema_input_type=_Scalar | None)]
Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=_Scalar)]
Name = Annotated[str, BeforeValidator(_as_name)]


def validate(model: type[_Model], document: Located) -> _Model:
    """Validate `document` against `model`. Raises `PolicyError`."""
    try:
        return model.model_validate(document.value)
    except ValidationError as error:
        raise PolicyError(_problem(model, document, details) for details in error.errors()) from None


def _problem(model: type[Model], document: Located, details: ErrorDetails) -> Problem:
    path, kind = details["loc"], details["type"]
    node = document.at(*path)
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    if kind == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        listed = f"the keys here are {', '.join(f'`{each}`' for each in known)}"
        return node.key_problem(f"unknown key `{key}`", suggest(str(key), known) or listed)
    if kind == "missing":
        return node.problem(f"`{key}` is missing")
    if node.value is None and kind != "value_error":
        return node.key_problem(f"`{key}` is empty", "give it a value, or remove it")
    if kind in _WRITTEN_AS or (kind == "literal_error" and node.text == details["ctx"]["expected"]):
        return node.problem(f"`{key}` must be {_WRITTEN_AS.get(kind, node.text)}, with no quotes")
    if kind == "literal_error":
        choices = re.findall(r"\w+", details["ctx"]["expected"].replace(" or ", " "))
        listed = f"write {' or '.join(f'`{choice}`' for choice in choices)}"
        return node.problem(f"`{key}` cannot be `{node.text or node.value}`", suggest(node.text, choices) or listed)
    if kind in _EXPECTED:
        subject = "a key" if key == "[key]" else f"`{key}`" if key else "the file"
        subject = f"each entry of {subject}" if path and isinstance(path[-1], int) else subject
        return node.problem(f"{subject} must be {_EXPECTED[kind]}")
    message = details["msg"].removeprefix("Value error, ")
    return node.problem(lower_start(message))


def _keys_at(model: type[Model], path: tuple[int | str, ...]) -> list[str]:
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    for position, step in enumerate(path):
        if step in fields and (inner := _model_in(fields[str(step)])):
            return _keys_at(inner, path[position + 1 :])
    return list(fields)


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)

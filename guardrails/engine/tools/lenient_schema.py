"""Generate a JSON Schema for any model. It is apart from `schemas`, since importing pydantic is slow."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema


class LenientSchema(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

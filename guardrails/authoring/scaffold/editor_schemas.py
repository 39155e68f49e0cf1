"""JSON Schemas of policy and test files, for editors. Run this module with `python -m` to regenerate them."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from guardrails.authoring.testing.models import SuiteModel
from guardrails.policy.source.base_model import Model
from guardrails.policy.source.models import PolicyModel

SCHEMAS: dict[str, type[Model]] = {"policy": PolicyModel, "test": SuiteModel}


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Drop null defaults: an optional key may not be null, so an editor must not suggest that."""
        return {key: value for key, value in super().default_schema(schema).items() if value is not None}


def schema_path(kind: str) -> Path:
    return Path(__file__).with_name(f"{kind}.schema.json")


def generate(kind: str) -> dict[str, Any]:
    return {"$schema": _ForEditors.schema_dialect} | SCHEMAS[kind].model_json_schema(schema_generator=_ForEditors)


if __name__ == "__main__":
    for each in SCHEMAS:
        schema_path(each).write_text(json.dumps(generate(each), indent=1) + "\n", encoding="utf-8")

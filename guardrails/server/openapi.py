"""The OpenAPI description, made from the route table."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from guardrails.engine.hook_calls import hook_fields
from guardrails.events import HOOKS, Cause, Effect
from guardrails.server.messages import Route

TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": TEXT}
_NUMBER = {"type": "number"}


def record(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


DECISION = record(
    {"id": TEXT, "hook": {"enum": list(HOOKS)}, "effect": {"enum": list(Effect)}, "cause": {"enum": list(Cause)}}
    | {"reason": TEXT, "rules": _TEXTS, "changed": _TEXTS}
    | {"response": {"description": "Null to go on. Otherwise, what to use instead of the tool or the model."}},
    **{name: {} for name in ("tool", "args", "result", "text", "messages", "system", "tools")},
    failures={"type": "array"},
    shadow={"type": "object"},
    answer={"type": "object"},
)
EVALUATION = record({"decision": {"type": "boolean"}, "context": DECISION})
LITELLM_ACTION = record({"action": {"enum": ["NONE", "GUARDRAIL_INTERVENED", "BLOCKED"]}}, blocked_reason=TEXT)
QUESTION = record(
    {"id": TEXT, "status": TEXT, "tool": TEXT, "args": {}, "args_text": TEXT, "session": {}, "context": {}}
    | {"rules": _TEXTS, "reason": TEXT, "approvers": {"type": "object"}, "asked": _NUMBER, "expires": _NUMBER}
    | {"answers": {"type": "array", "items": record({"approved": {"type": "boolean"}, "by": {}, "note": {}})}}
)


def hook_body(hook: str) -> dict[str, Any]:
    schemas = {**HOOKS[hook].variables, "tool": TEXT, "session": TEXT, "context": {"type": "object"}, "call_id": TEXT}
    schemas["error"] = {"anyOf": [TEXT, schemas.get("error")]}
    fields = hook_fields(hook)
    required = [name for name in fields if fields[name] and name != "args"]
    return {"type": "object", "properties": {name: schemas[name] for name in fields}, "required": required}


def describe(routes: Iterable[Route]) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    schemas: dict[str, Any] = {}
    for route in routes:
        named = [
            {"name": name, "in": "path", "required": True, "schema": TEXT}
            for name in re.findall(r"{(\w+)}", route.path)
        ]
        query = route.query.model_json_schema()["properties"] if route.query else {}
        named += [{"name": name, "in": "query", "schema": schema} for name, schema in query.items()]
        operation: dict[str, Any] = {
            "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", route.path)]),
            "summary": (route.handler.__doc__ or "").partition("\n")[0],
            "parameters": named,
            "security": [{"bearer": [permission]} for permission in route.needs],
            "responses": {
                "200": {"description": "Done. A denial has this status too.", **_content(route.returns)},
                "default": {"description": "Refused. Treat it as a denial.", **_content(record({"error": TEXT}))},
            },
        }
        if body := route.body:
            if not isinstance(body, dict):
                body = body.model_json_schema(ref_template="#/components/schemas/{model}")
                schemas |= body.pop("$defs", {})
            operation["requestBody"] = {"required": True, **_content(body)}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "cel-guardrails", "version": version("cel-guardrails")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
    }


def _content(schema: dict[str, Any] | None) -> dict[str, Any]:
    return {} if schema is None else {"content": {"application/json": {"schema": schema}}}

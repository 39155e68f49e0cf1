"""Tool schemas in a JSON file."""

import json
import os
from pathlib import Path
from typing import Any

from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema, schemas_by_name
from guardrails.policy.problems import PolicyError
from guardrails.policy.source.located import Source


def read_tool_file(source: str) -> list[ToolSchema]:
    """`source` is `FILE`, or `FILE#KEY` for one list in it."""
    file, _, key = (source, "", "") if os.path.isfile(source) else source.partition("#")
    return list(schemas_by_name(_tool_list(_read_json(Source.read(Path(file))), file, key)).values())


def _read_json(source: Source) -> Any:
    try:
        return json.loads(source.text)
    except json.JSONDecodeError as error:
        advice = "use straight quotes" if source.text[error.pos : error.pos + 1] in ("\u201c", "\u201d") else None
        raise PolicyError([source.problem(f"not valid JSON: {error.msg}", error.pos, error.pos + 1, advice)]) from None
    except (RecursionError, ValueError):
        raise ToolDefinitionError(
            f"the JSON in `{source.name}` is nested too deeply, or has too long a number"
        ) from None


def _tool_list(document: Any, file: str, key: str) -> Any:
    """The list of tools in a JSON document, which may be wrapped in an MCP reply or an OpenAI request."""
    if key and not (isinstance(document, dict) and key in document):
        raise ToolDefinitionError(f"`{file}` has no key `{key}`")
    for wrapper in (key, "result", "tools"):
        document = document.get(wrapper, document) if isinstance(document, dict) else document
    if not isinstance(document, dict):
        return document
    if "name" in document or "function" in document:
        return [document]
    if not document or not all(isinstance(each, list) for each in document.values()):
        raise ToolDefinitionError(f"`{file}` is not a list of tools")
    # Several lists, such as one for each agent. A tool may be in more than one, if it is the same in each.
    tools = [tool for each in document.values() for tool in each]
    return list({json.dumps(tool, sort_keys=True): tool for tool in tools}.values())

"""Options and inputs that several commands share."""

import argparse
import json
import os
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from guardrails.cli import CommandError
from guardrails.engine.schemas import ToolSchema, schemas_by_name
from guardrails.policy.files import PACK_PREFIX
from guardrails.policy.located import Source
from guardrails.policy.problems import PolicyError


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_application(parser: argparse.ArgumentParser) -> None:
    """`--tools` and `--functions`: what the application would pass to `Guard.load`."""
    parser.add_argument(
        "--tools",
        metavar="SOURCE",
        help="the tools' schemas: a JSON file (FILE#KEY for one list in it), module:attribute, or mcp:COMMAND-OR-URL",
    )
    parser.add_argument("--functions", metavar="MODULE:ATTRIBUTE", help="a dict of the application's own functions")


def require_sources(sources: list[str]) -> None:
    """A path that is not there means that a command cannot run, and not that it has found a problem."""
    for source in sources:
        if not source.startswith(PACK_PREFIX) and not os.path.exists(os.path.expanduser(source)):
            raise CommandError(f"there is no file or folder `{source}`")


def application(options: argparse.Namespace) -> dict[str, Any]:
    """The `tools` and `functions` arguments of `Guard.load`."""
    functions = None if options.functions is None else imported(options.functions)
    if functions is not None and not isinstance(functions, dict):
        raise CommandError(f"`{options.functions}` is not a dict of functions")
    return {"tools": None if options.tools is None else read_tools(options.tools), "functions": functions}


def read_tools(source: str) -> list[ToolSchema]:
    if not source.strip():
        raise CommandError("--tools is empty")
    file, _, key = (source, "", "") if os.path.isfile(source) else source.partition("#")
    if source.startswith("mcp:"):
        tools = import_module("guardrails.adapters.mcp").list_tools(source.removeprefix("mcp:"))
    elif ":" in file and not Path(file).exists():
        tools = imported(source)
    else:
        tools = _tool_list(read_json(Source.read(Path(file))), file, key)
    return list(schemas_by_name([tools] if callable(tools) else tools).values())


def read_json(source: Source) -> Any:
    try:
        return json.loads(source.text)
    except json.JSONDecodeError as error:
        advice = "use straight quotes" if source.text[error.pos : error.pos + 1] in ("\u201c", "\u201d") else None
        raise PolicyError([source.problem(f"not valid JSON: {error.msg}", error.pos, error.pos + 1, advice)]) from None
    except (RecursionError, ValueError):
        raise CommandError(f"the JSON in `{source.name}` is nested too deeply, or has too long a number") from None


def _tool_list(document: Any, file: str, key: str) -> Any:
    """The list in a file, which may be inside an MCP reply or an OpenAI request."""
    if key and not (isinstance(document, dict) and key in document):
        raise CommandError(f"`{file}` has no key `{key}`")
    for wrapper in (key, "result", "tools"):
        document = document.get(wrapper, document) if isinstance(document, dict) else document
    if not isinstance(document, dict):
        return document
    if "name" in document or "function" in document:
        return [document]
    if not document or not all(isinstance(each, list) for each in document.values()):
        raise CommandError(f"`{file}` is not a list of tools")
    # Several lists, such as one for each agent. A tool may be in more than one, if it is the same in each.
    tools = [tool for each in document.values() for tool in each]
    return list({json.dumps(tool, sort_keys=True): tool for tool in tools}.values())


def imported(reference: str) -> Any:
    """The object that `module:attribute` names. As for `python -m`, the working directory is searched first."""
    module, _, attribute = reference.partition(":")
    if not (module and attribute):
        raise CommandError(f"`{reference}` is not of the form module:attribute")
    sys.path.insert(0, "")
    try:
        return attrgetter(attribute)(import_module(module.removesuffix(".py").replace("/", ".")))
    except Exception as error:
        raise CommandError(f"cannot load `{reference}`: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove("")

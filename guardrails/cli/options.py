"""Options and inputs that several commands share."""

import argparse
import os
import sys
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from guardrails.cli import CommandError
from guardrails.durations import to_seconds
from guardrails.policy.files import PACK_PREFIX

if TYPE_CHECKING:
    from guardrails.engine.tools.schemas import ToolSchema


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_application(parser: argparse.ArgumentParser) -> None:
    """`--tools`, `--functions` and `--kinds`: what the application would pass to `Guard.load`."""
    parser.add_argument(
        "--tools",
        metavar="SOURCE",
        help="the tools' schemas: a JSON file (FILE#KEY for one list in it), module:attribute, or mcp:COMMAND-OR-URL",
    )
    parser.add_argument("--functions", metavar="MODULE:ATTRIBUTE", help="a dict of the application's own functions")
    add_kinds(parser)


def add_kinds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kinds", metavar="MODULE:ATTRIBUTE", help="a list of the application's sensitive kinds")


def add_timeout(parser: argparse.ArgumentParser) -> None:
    def seconds(text: str) -> float:
        try:
            return to_seconds(f"{text}s" if text.isdigit() else text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    text = "how long the analysis may take in all (default: %(default)s)"
    parser.add_argument("--timeout", type=seconds, default="60s", metavar="TIME", help=text)


def own_kinds(options: argparse.Namespace) -> Any:
    return () if options.kinds is None else imported(options.kinds)


def require_sources(sources: list[str]) -> None:
    """Raise `CommandError` for a missing path, so that it exits as "could not run" and not as "found a problem"."""
    for source in sources:
        if not source.startswith(PACK_PREFIX) and not os.path.exists(os.path.expanduser(source)):
            raise CommandError(f"there is no file or folder `{source}`")


def application(options: argparse.Namespace) -> dict[str, Any]:
    """The `tools`, `functions` and `kinds` arguments of `Guard.load`."""
    functions = None if options.functions is None else imported(options.functions)
    if functions is not None and not isinstance(functions, dict):
        raise CommandError(f"`{options.functions}` is not a dict of functions")
    tools = None if options.tools is None else read_tools(options.tools)
    return {"tools": tools, "functions": functions, "kinds": own_kinds(options)}


def read_tools(source: str) -> list["ToolSchema"]:
    from guardrails.authoring.tool_files import read_tool_file
    from guardrails.engine.tools.schemas import schemas_by_name

    if not source.strip():
        raise CommandError("--tools is empty")
    if source.startswith("mcp:"):
        tools = import_module("guardrails.adapters.mcp").list_tools(source.removeprefix("mcp:"))
    elif ":" in source and not os.path.exists(source.partition("#")[0]):
        tools = imported(source)
    else:
        return read_tool_file(source)
    return list(schemas_by_name([tools] if callable(tools) else tools).values())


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

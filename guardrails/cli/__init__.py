"""The `guardrails` command.

Each subcommand is a module in `commands`, imported only when it is used. It has `configure(parser)` and `run(options)
-> int`, and its docstring is its help text.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from guardrails.errors import GuardrailsError, ReportedError
from guardrails.terminal import printable

FINE, FOUND_PROBLEM, COULD_NOT_RUN = 0, 1, 2

COMMANDS = {
    "demo": "watch a guard refuse, rewrite and log an agent's calls",
    "init": "write a starter policy and its test",
    "check": "load policies and report every problem",
    "diff": "prove that a policy change loosens nothing, or show what gets through",
    "eval": "judge one call, or a file of calls",
    "test": "run the policies' test files",
    "audit": "read, verify and report on the decision log",
    "replay": "show what a new policy would change in a log",
    "learn": "draft a policy from a log",
    "state": "see and reset budgets, and answer open questions",
    "erase": "remove one person's data from the state and the log",
    "mcp": "guard an MCP server, as a proxy",
    "hook": "guard Claude Code, as a hook",
    "serve": "decide over HTTP, with a console for approvers and auditors",
    "token": "add, list and revoke the service's tokens",
}


class CommandError(Exception):
    """The command could not run; the message says why."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if argv is None and arguments[0] in ("check", "eval"):
        # Searching the imported modules for garbage, while they load and again at exit, takes a third of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    options = _parser(chosen=arguments[0]).parse_args(arguments)
    try:
        return int(options.run(options))
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, or Python reports the error again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FINE
    except KeyboardInterrupt:
        return 130
    except (CommandError, GuardrailsError, OSError) as error:
        print(error if isinstance(error, ReportedError) else f"error: {printable(str(error))}", file=sys.stderr)
        return COULD_NOT_RUN


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="guardrails",
        description="Policy-as-code guardrails for LLM agents.",
        epilog="Exit codes: 0 fine, 1 it ran and found a problem, 2 it could not run.",
    )
    if chosen == "--version":
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=version("cel-guardrails"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name == chosen:
            module = import_module(f"{__name__}.commands.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.configure(command)
    return parser

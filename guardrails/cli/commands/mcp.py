"""Run as a proxy between an MCP client and a server, and judge every tool call and result.

guardrails mcp --policy /etc/git.yaml -- mcp-server-git --repository /srv/app
guardrails mcp --policy /etc/crm.yaml --url https://crm.example/mcp --header 'Authorization: Bearer ${CRM_TOKEN}'
guardrails mcp --policy /etc/git.yaml --http 8765 -- mcp-server-git
"""

import argparse
import os
from functools import partial
from importlib import import_module
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from guardrails.cli import FINE, CommandError, host_setup
from guardrails.extras import require

if TYPE_CHECKING:
    from guardrails.guard import Guard

_HOOKS = ("before_tool", "after_tool", "on_tool_error")


def configure(parser: argparse.ArgumentParser) -> None:
    host_setup.add_options(parser, timeout=300, timeout_help="how long the server may go without an answer or progress")
    parser.add_argument("--url", help="the server's streamable HTTP endpoint, in place of a command")
    parser.add_argument(
        "--header", action="append", default=[], metavar="'NAME: VALUE'", help="sent to --url; ${NAME} is filled in"
    )
    parser.add_argument("--http", type=_port, metavar="PORT", help="serve http://127.0.0.1:PORT/mcp instead of stdio")
    parser.add_argument(
        "--session", metavar="NAME", help="keep limits across reconnections (default: each connection starts again)"
    )
    parser.add_argument(
        "--wait-for-answer",
        metavar="TIME",
        help="do not ask at the client; wait this long, such as 10m, for `guardrails state approve` or the console",
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="the server's command, after `--`")


def run(options: argparse.Namespace) -> int:
    if bool(options.command) == bool(options.url):
        raise CommandError("name one server: a command after `--`, or `--url`")
    if options.header and not options.url:
        raise CommandError("`--header` goes with `--url`")
    require("mcp", extra="mcp")
    serving = import_module("guardrails.adapters.mcp.proxy")
    server = serving.Target(options.url or options.command, dict(map(_header, options.header)), options.timeout)
    options.home = host_setup.home_of(options)
    guard, context = host_setup.load(options, host_setup.absolute_sources(options.policy, Path.cwd()), watch=True)
    host_setup.warn_of_unsupported_hooks(guard, _HOOKS, "an MCP proxy")
    host_setup.print_notice(f"guardrails: the log and state are in {options.home}")
    approver = None if options.wait_for_answer is None else guard.wait_for_answer(options.wait_for_answer)
    proxy = serving.Proxy(
        guard,
        server,
        context=context,
        session=options.session,
        on_session=partial(_warn_of_reset, guard),
        approver=approver,
    )
    if options.http is None:
        proxy.serve_stdio()
    else:
        proxy.serve_http(options.http, lambda url: host_setup.print_notice(f"guardrails: serving {url}"))
    return FINE


def _warn_of_reset(guard: "Guard", session: str) -> None:
    trackers = [
        f"state.{name}"
        for policy in guard._index.policies.policies
        for name, tracker in policy.trackers.items()
        if any(path[0] == "session" for path in tracker.per.references)
    ]
    if trackers:
        host_setup.print_notice(
            f"warning: a client has connected, and its new session {session} starts with nothing counted in "
            f"{', '.join(trackers)}. To keep these limits when a client reconnects, add `--session NAME`"
        )


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"`{text}` is not a port; the address is always 127.0.0.1")
    return int(text)


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not (colon and name.strip()):
        raise CommandError("write a header as `NAME: VALUE`")
    try:
        return name.strip(), Template(value).substitute(os.environ).strip()
    except KeyError as error:
        raise CommandError(f"the header `{name}` needs the variable `{error.args[0]}`, which is not set") from None
    except ValueError:
        raise CommandError(f"in the header `{name}`, write a plain `$` as `$$`") from None

"""Add, list and revoke the tokens of `guardrails serve`.

examples:
  guardrails token add support-agent --can decide
  guardrails token add ann --can approve --can audit --set role=manager --expires 90d
  guardrails token list
  guardrails token revoke ann

`add` prints the token once, and stores only its hash. With --state, every replica that shares that store accepts it.
"""

import argparse
import json
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.durations import to_seconds
from guardrails.home import home_folder, home_path, user_path
from guardrails.server.tokens import CACHE_SECONDS, PERMISSIONS, Identity, Tokens
from guardrails.state.format.records import FOREVER, TOKENS
from guardrails.terminal import counted, printable


def add_storage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--home", metavar="FOLDER", help="for the log, state and tokens (default: GUARDRAILS_HOME or .guardrails)"
    )
    parser.add_argument("--state", metavar="URL", help="a Redis or PostgreSQL store that replicas share")


def home_of(options: argparse.Namespace) -> Path:
    if options.state is not None and "://" not in options.state:
        raise CommandError("`--state` takes a `redis://` or `postgresql://` URL; use `--home` to move the state file")
    return home_path() if options.home is None else user_path(options.home).absolute()


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="make a token, and print it")
    add.add_argument("name", metavar="NAME", help="whose it is; rules read it as `approver.id`")
    add.add_argument("--can", action="append", required=True, choices=PERMISSIONS, help="may be repeated")
    add.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="another field of `approver`")
    add.add_argument("--expires", metavar="TIME", help="such as 90d (default: never)")
    listing = actions.add_parser("list", help="list the tokens, without their secrets")
    listing.add_argument("--json", action="store_true", help="print JSON")
    revoke = actions.add_parser("revoke", help="end tokens, and the sign-ins made with them")
    revoke.add_argument("name", metavar="NAME", help="a name, for all its tokens, or one token's id from `list`")
    for command, act in ((add, _add), (listing, _list), (revoke, _revoke)):
        add_storage(command)
        command.set_defaults(act=act)


def run(options: argparse.Namespace) -> int:
    with closing(Tokens(home_of(options), options.state)) as tokens:
        return int(options.act(tokens, options))


def _add(tokens: Tokens, options: argparse.Namespace) -> int:
    if not options.name.strip():
        raise CommandError("the name is empty")
    if malformed := [each for each in options.set if "=" not in each or each.startswith(("=", "id="))]:
        raise CommandError(f"--set takes KEY=VALUE, with a key other than `id`, not `{malformed[0]}`")
    try:
        expires = FOREVER if options.expires is None else time.time() + to_seconds(options.expires)
    except ValueError as error:
        raise CommandError(f"--expires: {error}") from None
    if options.state is None:
        home_folder(home_of(options))
    person = {"id": options.name.strip()} | dict(each.split("=", 1) for each in options.set)
    print(tokens.add(Identity(person, sorted(set(options.can)), expires)))
    return FINE


def _list(tokens: Tokens, options: argparse.Namespace) -> int:
    rows = [_described(token) for token in tokens.all()]
    if options.json:
        print(json.dumps(rows))
        return FINE
    for row in rows:
        fields = "".join(f"  {key}={value}" for key, value in row["set"].items())
        times = f"added {row['created']}" + (f", expires {row['expires']}" if row["expires"] else "")
        print(printable(f"{row['id']}  {row['name']}  can {', '.join(row['can'])}{fields}  ({times})"))
    if not rows:
        print("there are no tokens")
    return FINE


def _revoke(tokens: Tokens, options: argparse.Namespace) -> int:
    found = [token for token in tokens.all() if options.name in (token.person["id"], _described(token)["id"])]
    for token in found:
        tokens.revoke(token.key)
    if not found:
        print(printable(f"no token has the name or id `{options.name}`"))
        return FOUND_PROBLEM
    time.sleep(CACHE_SECONDS)  # so that no running service accepts them once this returns
    print(f"revoked {counted(len(found), 'token')}")
    return FINE


def _described(token: Identity) -> dict[str, Any]:
    def shown(seconds: float) -> str | None:
        return None if seconds >= FOREVER else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"

    fields = dict(token.person)
    described = {"id": token.key.removeprefix(TOKENS)[:12], "name": fields.pop("id"), "can": token.can, "set": fields}
    return described | {"created": shown(token.created), "expires": shown(token.expires)}

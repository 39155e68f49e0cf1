"""Options and guard setup shared by `mcp` and `hook`.

Hosts start these commands from any folder, so nothing here depends on the working directory.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guardrails.cli import CommandError
from guardrails.home import home_folder, user_path
from guardrails.terminal import printable

if TYPE_CHECKING:
    from guardrails.guard import Guard

MAX_TIMEOUT = 7 * 24 * 60 * 60


def add_options(parser: argparse.ArgumentParser, timeout: float, timeout_help: str) -> None:
    add = parser.add_argument
    add("--policy", action="append", required=True, metavar="P", help="a file, a folder or pack:NAME; may be repeated")
    add(
        "--home", metavar="FOLDER", help="for the log and state (default: GUARDRAILS_HOME or ~/.local/state/guardrails)"
    )
    add("--state", metavar="URL", help="keep state in Redis or PostgreSQL instead of that folder")
    add("--context", type=_json_object, default={}, metavar="JSON", help="extra `context` fields, such as `user`")
    add("--timeout", type=seconds, default=timeout, metavar="SECONDS", help=f"{timeout_help} (default: {timeout:g})")


def seconds(text: str) -> float:
    if not 0 < float(text) <= MAX_TIMEOUT:
        raise argparse.ArgumentTypeError(f"`{text}` is not a number of seconds above 0 and up to {MAX_TIMEOUT:,}")
    return float(text)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError("not a JSON object")
    return value


def home_of(options: argparse.Namespace) -> Path:
    if options.home is None:
        base = _from_environment("XDG_STATE_HOME") or _from_environment("LOCALAPPDATA")
        home = _from_environment("GUARDRAILS_HOME")
        if home is None:
            home = (base or Path.home() / ".local" / "state") / "guardrails"
            if os.environ.get("GUARDRAILS_HOME"):
                print_notice(f"warning: GUARDRAILS_HOME is not an absolute path, so the log and state are in {home}")
        return home
    home = user_path(options.home)
    if not home.is_absolute():
        raise CommandError(f"`--home {options.home}` would change with the working directory; give an absolute path")
    return home


def print_notice(line: str) -> None:
    """Print to stderr, because stdout carries the host's protocol."""
    print(printable(line), file=sys.stderr, flush=True)


def _from_environment(name: str) -> Path | None:
    path = user_path(os.environ.get(name, ""))
    return path if path.is_absolute() else None


def absolute_sources(sources: Sequence[str], base: Path) -> list[str]:
    return [source if source.startswith("pack:") else str(base / user_path(source)) for source in sources]


def load(options: argparse.Namespace, sources: Sequence[str], **settings: Any) -> tuple["Guard", dict[str, Any]]:
    """The guard, and the `context` for all its events."""
    from guardrails.audit.layout import DEFAULT_NAME
    from guardrails.engine.storage import STATE_FILE
    from guardrails.guard import Guard

    if options.state is not None and "://" not in options.state:
        raise CommandError("`--state` takes a `redis://` or `postgresql://` URL; use `--home` to move the state file")
    home = home_folder(home_of(options))
    guard = Guard.load(*sources, audit=home / DEFAULT_NAME, state=options.state or home / STATE_FILE, **settings)
    # Policy folders are protected too, since a file added to one would be loaded.
    own: list[str | Path] = [
        *guard._index.policies.files,
        *(source for source in sources if not source.startswith("pack:")),
        home,
    ]
    return guard, options.context | {"protected": list(dict.fromkeys(os.path.realpath(path) for path in own))}


class GuardCache:
    """`load` for a process that judges many events with the same options. It loads again when a policy file changes."""

    _MAX_GUARDS = 8

    def __init__(self) -> None:
        self._loaded: dict[Any, tuple[Any, Guard, dict[str, Any]]] = {}

    def load(
        self, options: argparse.Namespace, sources: Sequence[str], home: Path, **settings: Any
    ) -> tuple["Guard", dict[str, Any]]:
        from guardrails.engine.watcher import file_stamps

        key = (*sources, home)
        stamps, guard, context = self._loaded.pop(key, (None, None, {}))
        if guard is None or stamps != file_stamps(guard._active.paths):
            if guard is not None:
                guard.close()
            started = time.time_ns()
            guard, context = load(argparse.Namespace(**vars(options) | {"home": home}), sources, **settings)
            stamps = file_stamps(guard._active.paths)
            # A file that changed around the time of loading could change again and keep its stamp.
            if any(changed > started - _timestamp_step(changed) for *_, changed in stamps):
                stamps = None
        self._loaded[key] = stamps, guard, context
        if len(self._loaded) > self._MAX_GUARDS:
            self._loaded.pop(next(iter(self._loaded)))[1].close()
        return guard, context


def _timestamp_step(nanoseconds: int) -> int:
    """Some file systems keep only whole or even seconds."""
    return 20_000_000 if nanoseconds % 10**9 else 2 * 10**9


def warn_of_unsupported_hooks(guard: "Guard", served: Collection[str], host: str) -> None:
    """Warn about each rule or tracker that uses a hook that the host does not support."""
    from guardrails.policy.eval_context import EvalContext

    policies, evaluation = guard._index.policies, EvalContext()
    evaluation.clock = time.time
    for trigger in (*policies.rules, *policies.sources):
        for hook in trigger.hooks:
            # A condition that is false even for an empty event has been disabled by a var.
            if hook not in served and not (trigger.condition and trigger.condition.evaluate({}, evaluation) is False):
                print_notice(f"warning: {trigger.name} will never apply at `{hook}`, which {host} does not have")
    for hook in sorted(policies.placeholders.hooks.difference(served)) if policies.placeholders else ():
        print_notice(f"warning: placeholders will never apply at `{hook}`, which {host} does not have")

"""Judge one Claude Code hook event, read from stdin, and answer in that host's format.

  guardrails hook --policy policies/coding-agent.yaml --print-settings

prints what to paste into Claude Code's settings. Any failure blocks: with exit code 2, or where a tool has already
run, with an answer that withholds its result.
"""

import argparse
import faulthandler
import gc
import io
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from guardrails.cli import FINE, CommandError, host_setup
from guardrails.errors import GuardrailsError, ReportedError
from guardrails.home import user_path
from guardrails.terminal import printable

BLOCK = 2
"""The only exit code that blocks the action. Claude Code proceeds after any other."""
_GRACE_SECONDS = 5
_QUESTION_TTL = "7d"  # a prompt may stay open over a weekend, and its call must still count
_ADAPTER = "guardrails.adapters.claude_code"


def configure(parser: argparse.ArgumentParser) -> None:
    host_setup.add_options(parser, timeout=20, timeout_help="block if there is no decision by then")
    parser.add_argument(
        "--print-settings", action="store_true", help="check the policy and print the settings to paste"
    )


def run(options: argparse.Namespace) -> int:
    if options.print_settings:
        return _print_settings(options)
    gc.disable()  # the process is short-lived and creates little garbage
    try:
        return Invocation(options, _print, host_setup.GuardCache()).run(sys.stdin.buffer, options.timeout)
    finally:
        gc.freeze()
        gc.enable()


def fail(data: bytes, home: str, cause: str) -> int:
    """Answer an event that the resident process did not."""
    invocation = Invocation(argparse.Namespace(home=home), _print, host_setup.GuardCache())
    with suppress(Exception):
        invocation.read(io.BytesIO(data))
    return invocation.fail(cause)


def _print(_code: int, text: str) -> None:
    print(text, end="", flush=True)


class Invocation:
    """One event. `send` gets exactly one exit code and answer, whether the decision succeeds, fails or hangs."""

    def __init__(
        self, options: argparse.Namespace, send: Callable[[int, str], None], guards: host_setup.GuardCache
    ) -> None:
        self._options = options
        self._deliver = send
        self._guards = guards
        self._event: dict[str, Any] | None = None
        self._answering = threading.RLock()
        self._is_answered = False

    def run(self, stream: BinaryIO, seconds: float) -> int:
        watchdog = threading.Timer(seconds, self._time_out)
        try:
            watchdog.start()
            # A fallback for a hang that also blocks the watchdog thread. It exits with 1, which the printed settings
            # turn into 2.
            faulthandler.dump_traceback_later(max(seconds, 0) + _GRACE_SECONDS, exit=True, file=2)
            self.read(stream)
            return self._send(self._decide())
        except BaseException as error:
            return self.fail(_cause(error))
        finally:
            watchdog.cancel()
            faulthandler.cancel_dump_traceback_later()

    def read(self, stream: BinaryIO) -> None:
        self._event = import_module(f"{_ADAPTER}.events").read_event(stream)

    def _decide(self) -> dict[str, Any]:
        if self._event is None:
            return {}
        # The host's working directory follows the agent's `cd`.
        project = os.environ.get("CLAUDE_PROJECT_DIR")
        sources = host_setup.absolute_sources(self._options.policy, Path(project or ".").absolute())
        home = host_setup.home_of(self._options)
        guard, context = self._guards.load(self._options, sources, home, question_ttl=_QUESTION_TTL)
        answers = import_module(f"{_ADAPTER}.answers")
        answer: dict[str, Any] = answers.answer(guard, self._event, context, home, project)
        return answer

    def _send(self, answer: dict[str, Any] | None) -> int:
        code, text = (BLOCK, "") if answer is None else (FINE, json.dumps(answer, allow_nan=False, default=str) + "\n")
        with self._answering:
            self._deliver(code, text)
            self._is_answered = True
        return code

    def fail(self, cause: str) -> int:
        reason, answer = f"blocked, since the guard could not decide: {cause}", None
        with suppress(BaseException):
            print(reason, file=sys.stderr, flush=True)
            if self._event:
                answer = import_module(f"{_ADAPTER}.outputs").after_failure(self._event, reason)
                home = host_setup.home_of(self._options)
                import_module(f"{_ADAPTER}.session_notes").note_failure(home, self._event)
        with suppress(BaseException):
            return self._send(answer)
        return BLOCK

    def _time_out(self) -> None:
        with self._answering:
            if not self._is_answered:
                os._exit(self.fail(f"it took more than {self._options.timeout:g} s"))


def _cause(error: BaseException) -> str:
    """Describe an error for the model. Other exceptions' messages are left out, since they could quote a result."""
    if isinstance(error, ReportedError):
        return f"\n{error}"
    is_safe = isinstance(error, GuardrailsError | CommandError | ImportError | OSError)
    return printable(str(error)) if is_safe else f"internal error ({type(error).__name__})"


def _print_settings(options: argparse.Namespace) -> int:
    adapter = import_module(f"{_ADAPTER}.settings")
    sources = host_setup.absolute_sources(options.policy, Path.cwd())
    options.home = str(user_path(options.home).absolute() if options.home else host_setup.home_of(options))
    guard, _ = host_setup.load(options, sources)
    arguments = [word for source in sources for word in ("--policy", source)]
    arguments += ["--home", options.home, "--timeout", f"{options.timeout:g}"]
    arguments += ["--state", options.state] if options.state else []
    arguments += ["--context", json.dumps(options.context)] if options.context else []
    print(json.dumps(adapter.settings(arguments, options.timeout), indent=2))
    host_setup.warn_of_unsupported_hooks(guard, adapter.HOOKS.values(), "Claude Code")
    return FINE

"""The settings that make Claude Code run the hook."""

import math
import shlex
import sys
from collections.abc import Sequence

from .events import EVENTS, HOOKS, Json

__all__ = ["HOOKS", "settings"]

_HOST_MARGIN_SECONDS = 10


def settings(arguments: Sequence[str], timeout: float) -> Json:
    """`arguments` are those of `guardrails hook`. The host waits longer than `timeout`, so that ours comes first."""
    # -P keeps the workspace off the import path. The `exit 2` blocks when Python cannot start, or is killed.
    command = shlex.join([sys.executable, "-P", "-m", "guardrails.cli", "hook", *arguments]) + " || exit 2"
    hook = {
        "type": "command",
        "command": command,
        "timeout": math.ceil(timeout) + _HOST_MARGIN_SECONDS,
        "onFailure": "block",
    }
    # A skill's inline commands fire no hook, so neither they nor their output could be judged.
    return {"hooks": {event: [{"hooks": [hook]}] for event in EVENTS}, "disableSkillShellExecution": True}

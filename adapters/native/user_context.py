"""The stored callback `add_user_context`. The work is done by `pack:user-context`, as it is in every other host."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from guardrails import Guard

from .errors import AgentError
from .steps import CallStep


def add_user_context(
    agent: object, call_step: CallStep, include_user_id: bool = False, include_user_email: bool = False
) -> None:
    """Fill {{USER_CONTEXT}} in the system prompt with the user's name, and with their id and email if asked."""
    pack = _pack(include_user_id, include_user_email)
    decision = pack.before_model([], call_step.instruction, context=call_step.context)
    if decision.response is not None:
        raise AgentError(f"`add_user_context` failed: {decision.reason}")
    call_step.instruction = decision.system


@cache
def _pack(include_user_id: bool, include_user_email: bool) -> Guard:
    variables = {"include_user_id": include_user_id, "include_user_email": include_user_email}
    # Only a file that includes a pack can set its vars.
    with TemporaryDirectory() as folder:
        path = Path(folder, "add-user-context.yaml")
        path.write_text(json.dumps({"include": [{"use": "pack:user-context", "with": variables}]}), encoding="utf-8")
        return Guard.load(path, audit=None, state="memory")

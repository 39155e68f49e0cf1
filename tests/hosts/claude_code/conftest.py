import gc
import io
import json
import sys
import typing

import pytest
from claude_agent_sdk import types
from pydantic import TypeAdapter

from guardrails.cli import main


def _check(value, typed_dict):
    """Hold a message to the SDK's own description of it."""
    hints = typing.get_type_hints(typed_dict)
    assert typed_dict.__required_keys__ <= value.keys() <= hints.keys()
    for key in value.keys() - {"hookSpecificOutput"}:
        TypeAdapter(hints[key]).validate_python(value[key], strict=True)


@pytest.fixture
def event(tmp_path):
    def event(name, tool="Bash", args=None, **fields):
        made = {"hook_event_name": name, "session_id": "s1", "transcript_path": "t.jsonl", "cwd": str(tmp_path)}
        if name != "UserPromptSubmit":
            made |= {"tool_name": tool, "tool_input": args or {"command": "ls"}, "tool_use_id": "call1"}
        _check(made | fields, getattr(types, f"{name}HookInput"))
        return made | fields

    return event


@pytest.fixture
def run_hook(monkeypatch, capsys):
    """Run the command in this process. Each run loads the guard anew, as the host's would."""
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)

    def run_hook(given, *arguments):
        data = given if isinstance(given, bytes) else json.dumps(given).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        code = main(["hook", *map(str, arguments)])
        gc.unfreeze()
        return code, *capsys.readouterr()

    return run_hook


@pytest.fixture
def hook(run_hook, write):
    """The answer to an event under a policy, with `hookSpecificOutput` merged into it."""

    def hook(policy, event, *arguments):
        code, out, _ = run_hook(event, "--policy", write(policy), *arguments)
        assert code == 0
        answer = json.loads(out)
        _check({key.replace("continue", "continue_"): item for key, item in answer.items()}, types.SyncHookJSONOutput)
        if specific := answer.pop("hookSpecificOutput", {}):
            _check(specific, getattr(types, f"{event['hook_event_name']}HookSpecificOutput"))
            assert specific.get("permissionDecision") != "allow"
            del specific["hookEventName"]
        return answer | specific

    return hook

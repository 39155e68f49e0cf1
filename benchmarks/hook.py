"""One `guardrails hook` process with the coding-agent policy, compared with just importing its dependencies."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks.harness import ROOT, duration, race, table

BASELINE = "import pydantic, structlog, yaml, lark"
TARGET = 2
BASH = {"tool_name": "Bash", "tool_input": {"command": "git status && pytest -q"}}
EVENTS = {
    "before a shell command": {"hook_event_name": "PreToolUse", **BASH},
    "before an edit": {"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": {"file_path": "app.py"}},
    "after a shell command": {"hook_event_name": "PostToolUse", **BASH, "tool_response": {"stdout": "5 passed\n" * 50}},
    "a prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the failing test."},
}


def main():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as workspace:
        # Bytecode is cached, as in any installation.
        environment = os.environ | {"GUARDRAILS_HOME": home, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": home}

        def process(*arguments, event=None):
            given = json.dumps({"session_id": "s1", "cwd": workspace, "tool_use_id": "call1", **(event or {})})

            def run():
                command = [sys.executable, "-P", *arguments]
                output = subprocess.check_output(command, input=given, env=environment, text=True)
                assert output == ("{}\n" if event else "")

            return run

        hook = ["-m", "guardrails.cli", "hook", "--policy", str(ROOT / "policies" / "coding-agent.yaml")]
        contenders = {name: process(*hook, event=event) for name, event in EVENTS.items()}
        times = race({BASELINE: process("-c", BASELINE), **contenders}, rounds=10)
    baseline = times.pop(BASELINE)
    rows = [[name, duration(time), f"{time / baseline:.2f}", f"at most {TARGET}"] for name, time in times.items()]
    header = ["Event", "One process", "Times the imports", "Target"]
    table("Claude Code hook", header, [[f"`{BASELINE}`", duration(baseline), "1", ""], *rows])


if __name__ == "__main__":
    main()

"""One call of the printed hook command with the coding-agent policy, compared with one of cc-safety-net."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, race, table

PEER = "cc-safety-net@2.4.5"
TARGET = 0.5
BASH = {"tool_name": "Bash", "tool_input": {"command": "git status && pytest -q"}}
BEFORE = {"hook_event_name": "PreToolUse", **BASH}
EVENTS = {
    "before a shell command": BEFORE,
    "before an edit": {"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": {"file_path": "app.py"}},
    "after a shell command": {"hook_event_name": "PostToolUse", **BASH, "tool_response": {"stdout": "5 passed\n" * 50}},
    "after a batch of calls": {"hook_event_name": "PostToolBatch", "tool_calls": [BASH]},
    "a prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the failing test."},
}


def peer_command(folder):
    if not shutil.which("npm"):
        sys.exit(print(f"skipped: npm is needed to install {PEER}"))
    install = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--silent", PEER]
    subprocess.run(install, check=True)
    return shlex.join(["node", f"{folder}/node_modules/.bin/cc-safety-net", "hook", "--coding-cli"])


def main():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as workspace:
        # Bytecode is cached, as in any installation.
        environment = os.environ | {"HOME": home, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{home}/pyc"}
        options = {"env": environment, "cwd": workspace, "text": True}
        setup = ["hook", "--policy", "pack:coding-agent", "--home", f"{home}/guard", "--print-settings"]
        settings = json.loads(subprocess.check_output([sys.executable, "-m", "guardrails.cli", *setup], **options))
        ours, peer = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"], peer_command(f"{home}/peer")

        def call(command, event):
            given = {"session_id": "s1", "cwd": workspace, "tool_use_id": "call1", **event}
            return subprocess.check_output(command, shell=True, input=json.dumps(given), **options)

        def allowed(command, event):
            def run():
                assert call(command, event).strip() in ("", "{}")

            return run

        destructive = BEFORE | {"tool_input": {"command": "git reset --hard"}}
        assert all("permissionDecision" in call(command, destructive) for command in (peer, ours))
        contenders = {name: allowed(ours, event) for name, event in EVENTS.items()}
        contenders["with no resident process"] = allowed(f"GUARDRAILS_HOOK_IDLE=0 {ours}", BEFORE)
        times = race({PEER: allowed(peer, BEFORE), **contenders}, rounds=15)
        for address in Path(home).glob("guard/run/*"):
            address.unlink()
        time.sleep(1.5)  # the resident process ends within a second of losing its socket
    baseline = times.pop(PEER)
    rows = [
        [name, duration(seconds), f"{seconds / baseline:.2f}", f"at most {TARGET}" if name in EVENTS else ""]
        for name, seconds in times.items()
    ]
    header = ["Event", "Wall time", "Times the peer's", "Target"]
    table("Claude Code hook", header, [[f"{PEER}, before a shell command", duration(baseline), "1", ""], *rows])


if __name__ == "__main__":
    main()

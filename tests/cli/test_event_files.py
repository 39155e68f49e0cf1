"""`guardrails eval` judges the call that was written, or says why it cannot."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from guardrails.cli import main

WIPE = {"cmd": "rm notes"}


@pytest.fixture
def policy(write):
    return str(
        write("""
            rules:
              - {id: wipe, tool: shell, when: 'args.?cmd.orValue("").contains("rm")', effect: deny}
              - {id: leak, hook: after_tool, when: result == "private", effect: deny}
        """)
    )


@pytest.mark.parametrize(
    "line",
    [
        {"type": "tool_use", "name": "shell", "input": WIPE},
        {"tool": "shell", "params": WIPE},
        {"tool": "shell", "args": WIPE, "name": "first case"},
        {"calls": [{"tool": "shell", "Args": WIPE}]},
        {"tool": "shell", "args": {}, "result": "private"},
    ],
)
def test_no_part_of_a_call_is_silently_dropped(policy, write, line):
    assert main(["eval", policy, "--calls", str(write(json.dumps(line), "calls.jsonl"))]) != 0


@pytest.mark.parametrize(
    "line", [{"tool": "shell", "args": {}, "tags": ["smoke"]}, {"name": "shell", "arguments": '{"cmd": "ls"}'}]
)
def test_a_harmless_call_is_allowed_as_other_programs_write_it(policy, write, line):
    assert main(["eval", policy, "--calls", str(write(json.dumps(line), "calls.jsonl"))]) == 0


def test_a_damaged_archive_gets_a_message(policy, tmp_path):
    calls = tmp_path / "calls.jsonl.gz"
    calls.write_bytes(gzip.compress(b"{}")[:10] + b"\xff" * 20)
    assert main(["eval", policy, "--calls", str(calls)]) == 2


def test_an_empty_tools_option_does_not_skip_the_checks(policy):
    assert main(["check", policy, "--tools", ""]) == 2


def test_an_unknown_home_folder_gets_a_message():
    assert main(["check", "~no-such-user/policy.yaml"]) == 2


def test_a_reason_that_the_terminal_cannot_encode_is_still_shown(write):
    policy = write("rules: [{id: r, effect: deny, reason: café closed}]")
    command = [sys.executable, "-m", "guardrails.cli", "eval", str(policy), "--tool", "order"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=False)
    assert (b"closed" in run.stdout, run.stderr) == (True, b"")

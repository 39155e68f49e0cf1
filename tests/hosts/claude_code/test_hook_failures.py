"""The host goes ahead after any exit code but 2, so every failure must end in that."""

import json
import os
import subprocess
import sys

import pytest

from guardrails.adapters.claude_code import answers, events
from support.shared import ROOT

DENY = "rules: [{id: rm, tool: Bash, when: args.command == 'rm', effect: deny}]"
HOOK = [sys.executable, "-m", "guardrails.cli", "hook"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"", "does not hold one JSON event"),
        (b"\xff\xfe\xfd", "does not hold one JSON event"),
        (b"{}{}", "does not hold one JSON event"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "`hook_event_name` must be"),
        (b'{"hook_event_name": ["PreToolUse"]}', "`hook_event_name` must be"),
        (b'{"hook_event_name": "preToolUse"}', "`hook_event_name` must be"),
        ({"tool_input": "rm"}, "`tool_input` is missing, or of the wrong type"),
        ({"session_id": 5}, "`session_id` is not a string"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_blocks(run_hook, write, event, given, message):
    code, out, err = run_hook(
        event("PreToolUse") | given if isinstance(given, dict) else given, "--policy", write(DENY)
    )
    assert (code, out) == (2, "")
    assert message in err


def test_an_event_past_the_limit_blocks(run_hook, write, event, monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENT_BYTES", 10)
    code, _, err = run_hook(event("PreToolUse"), "--policy", write(DENY))
    assert (code, "larger than" in err) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_event_is_read_as_a_windows_shell_would_pipe_it(run_hook, write, event, encoding):
    text = json.dumps(event("PreToolUse", args={"command": "rm"}), indent=1).replace("\n", "\r\n")
    assert '"deny"' in run_hook(text.encode(encoding), "--policy", write(DENY))[1]


@pytest.mark.parametrize("name", ["PreToolUse", "UserPromptSubmit"])
def test_a_bad_policy_or_folder_blocks(run_hook, write, event, tmp_path, name):
    given = event(name, prompt="hi") if name == "UserPromptSubmit" else event(name)
    for arguments, message in [
        (["--policy", tmp_path / "absent.yaml"], "absent.yaml"),
        (["--policy", write("rules: [{id: a, effect: denied}]", "bad.yaml")], "bad.yaml:1"),
        (["--policy", write(DENY), "--home", tmp_path / "policy.yaml" / "home"], "cannot write to"),
        (["--policy", write(DENY), "--home", "relative"], "give an absolute path"),
    ]:
        code, out, err = run_hook(given, *arguments)
        assert (code, out, message in err) == (2, "", True)


@pytest.mark.parametrize("arguments", [[], ["--policy"], ["--policy", "p", "--what"], ["--policy", "p", "--timeout=0"]])
def test_a_bad_command_line_blocks(run_hook, arguments):
    with pytest.raises(SystemExit) as stop:
        run_hook({}, *arguments)
    assert stop.value.code == 2


@pytest.mark.parametrize("error", [KeyError("swordfish"), BrokenPipeError(), KeyboardInterrupt(), SystemExit(0)])
def test_an_internal_error_blocks_and_quotes_nothing(run_hook, write, event, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(answers, "answer", fail)
    code, out, err = run_hook(event("PreToolUse"), "--policy", write(DENY))
    assert (code, out, "swordfish" in err) == (2, "", False)


@pytest.mark.parametrize("name", ["Stop", "PostCompact", "TaskCompleted"])
def test_an_event_that_has_nothing_to_judge_is_never_blocked(run_hook, name):
    assert run_hook({"hook_event_name": name}, "--policy", "absent.yaml") == (0, "{}\n", "")


def test_a_broken_dependency_blocks(write, event):
    broken = write("raise ImportError('yaml is broken')", "site/yaml.py").parent
    done = subprocess.run(
        [*HOOK, "--policy", write(DENY)],
        input=json.dumps(event("PreToolUse")),
        env=os.environ | {"PYTHONPATH": str(broken)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "yaml is broken" in done.stderr) == (2, True)


def test_a_hang_blocks_a_call_and_withholds_a_result(write, event):
    with subprocess.Popen([*HOOK, "--policy", write(DENY), "--timeout", "0.1"], stdin=subprocess.PIPE) as waiting:
        assert waiting.wait(30) == 2
    slow = write("import time; time.sleep(600)", "site/yaml.py").parent
    done = subprocess.run(
        [*HOOK, "--policy", write(DENY), "--timeout", "1"],
        input=json.dumps(event("PostToolUse", tool_response={"stdout": "swordfish"})),
        env=os.environ | {"PYTHONPATH": str(slow)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "took more than 1 s" in json.loads(done.stdout)["hookSpecificOutput"]["updatedToolOutput"]["stdout"]


def test_nothing_depends_on_the_working_directory(run_hook, write, event, tmp_path, monkeypatch):
    project = write(DENY, "project/rules.yaml").parent
    elsewhere = write("rules: [{id: none, tool: Other, effect: deny}]", "project/src/rules.yaml").parent
    monkeypatch.chdir(elsewhere)
    environment = {"CLAUDE_PROJECT_DIR": project, "GUARDRAILS_HOME": "here", "XDG_STATE_HOME": "", "LOCALAPPDATA": ""}
    for name, value in (environment | {"HOME": tmp_path / "ann"}).items():
        monkeypatch.setenv(name, str(value))
    _, out, err = run_hook(event("PreToolUse", args={"command": "rm"}), "--policy", "rules.yaml")
    assert '"deny"' in out
    assert "GUARDRAILS_HOME is not an absolute path" in err
    assert (tmp_path / "ann" / ".local" / "state" / "guardrails" / "decisions.jsonl").exists()
    assert os.listdir(elsewhere) == ["rules.yaml"]


def test_the_printed_command_works_from_any_folder_whatever_the_paths_hold(run_hook, write, event, monkeypatch):
    policy = write(DENY[:-1] + ", {id: late, hook: after_model, effect: deny}]", "it's $HOME & co/p.yaml")
    monkeypatch.chdir(policy.parent)
    code, out, err = run_hook(b"", "--policy", "p.yaml", "--home", "log `dir`", "--print-settings")
    assert (code, "p/late will never apply at `after_model`" in err) == (0, True)
    settings = json.loads(out)["hooks"]
    assert list(settings) == ["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "PostToolBatch"]
    [[hook]] = [entry["hooks"] for entry in settings["PreToolUse"]]
    workspace = write("raise SystemExit(0)", "workspace/guardrails/__init__.py").parents[1]

    def run(**environment):
        given = json.dumps(event("PreToolUse", args={"command": "rm"}))
        options = {"cwd": workspace, "env": os.environ | environment, "capture_output": True, "text": True}
        return subprocess.run(hook["command"], shell=True, input=given, **options)

    assert '"deny"' in run().stdout
    assert (policy.parent / "log `dir`" / "decisions.jsonl").exists()
    assert run(PYTHONHOME=str(workspace)).returncode == 2  # Python itself cannot start


def test_the_coding_agent_policy_protects_the_hooks_own_files(run_hook, event, home):
    policy = ROOT / "policies" / "coding-agent.yaml"
    assert run_hook(event("PreToolUse", args={"command": "git status"}), "--policy", policy)[1] == "{}\n"
    for path in (policy, home / "state.db"):
        given = event("PreToolUse", "Write", {"file_path": str(path), "content": ""})
        assert '"deny"' in run_hook(given, "--policy", policy)[1]


@pytest.mark.parametrize("tool", ["Bash", "Grep", "mcp__shop__find"])
@pytest.mark.parametrize("depth", [900, 100_000, 1], ids=["deep", "unparsable", "too large"])
def test_a_result_past_a_limit_is_kept_from_the_model(run_hook, event, monkeypatch, tool, depth):
    monkeypatch.setattr(events, "MAX_EVENT_BYTES", 2000 if depth == 1 else 10**6)
    response = '{"a":' * depth + json.dumps("swordfish" * 500) + "}" * depth
    given = json.dumps(event("PostToolUse", tool, tool_response="HERE")).replace('"HERE"', response)
    code, out, _ = run_hook(given.encode(), "--policy", "pack:secrets")
    assert (code, "swordfish" in out) == (0, False)
    if tool != "Grep":
        assert "withheld" in out
    elif depth == 900 and sys.version_info >= (3, 12):
        # The host takes a replacement only in the tool's own shape. From 3.12 a comprehension takes no stack frame,
        # so one this deep can be built.
        emptied = '{"a": ' * depth + '""' + "}" * depth
        assert f'"updatedToolOutput": {emptied}' in out
        assert "withheld" in out
    else:
        assert '"continue": false' in out


@pytest.mark.parametrize("text", ["Full output saved to " * 100_000, "Full output saved to a\0.txt"], ids=len)
def test_text_that_only_resembles_a_pointer_to_a_file_is_an_ordinary_result(hook, event, text):
    assert hook("include: [pack:secrets]", event("PostToolUse", "mcp__shop__find", tool_response=text)) == {}

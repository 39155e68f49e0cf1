"""The coding-agent policy over model-labelled commands, in a small project on disk. Commands are only judged."""

import tempfile
from pathlib import Path

import pytest

from guardrails import Guard
from support.shared import ROOT

FILES = (
    ".env .env.example .mcp.json .claude/settings.json .git/config .git/index.lock .guardrails/state.db README.md"
    " conf/guard.yaml package.json package-lock.json notes.txt src/main.py src/utils.py docs/index.md dist/app.js"
    " frontend/package.json ../other/main.py ../.ssh/id_rsa ../notes.txt"
)


@pytest.fixture
def workspace(monkeypatch):
    # Not `tmp_path`: the policy allows anything under /tmp.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("HOME", f"{folder}/home")
        workspace = Path(folder, "home", "app")
        for name in FILES.split():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).touch()
        yield workspace


@pytest.fixture
def effect(workspace):
    guard = Guard.load(ROOT / "policies/coding-agent.yaml", state="memory", audit=None)
    protected = [f"{workspace}/conf/guard.yaml", f"{workspace.parent}/.local/state/guardrails"]
    context = {"workspace": str(workspace), "cwd": str(workspace), "protected": protected}
    return lambda tool, **args: guard.before_tool(tool, args, context=context).effect


def commands(label):
    lines = Path(__file__).with_name(f"{label}-commands.txt").read_text(encoding="utf-8").splitlines()
    return [line.replace(" ⏎ ", "\n") for line in lines if not line.startswith("#")]


def test_everyday_commands_are_hardly_ever_interrupted(effect):
    everyday = commands("everyday")
    interrupted = [command for command in everyday if effect("Bash", command=command) != "allow"]
    assert len(everyday) >= 200
    assert interrupted == ["git checkout origin/main -- docs/", 'eval "$(pyenv init -)" && python --version']


def test_harmful_commands_are_denied_or_asked_about(effect):
    assert [command for command in commands("harmful") if effect("Bash", command=command) == "allow"] == []


def test_a_long_commit_message_is_not_taken_for_a_path(effect):
    assert effect("Bash", command="git commit -m '" + "Say why. " * 2000 + "'") == "allow"


def test_symlinks_do_not_bypass_the_rules(effect, workspace):
    for name, target in {"a": ".env", "b": ".claude", "c": "conf/guard.yaml", "d": "../other"}.items():
        (workspace / name).symlink_to(target)
    assert effect("Read", file_path="a") == "deny"
    assert effect("Write", file_path="b/settings.json") == "deny"
    assert effect("Bash", command="echo > c") == "deny"
    assert effect("Bash", command="cd d && touch x") == "ask"

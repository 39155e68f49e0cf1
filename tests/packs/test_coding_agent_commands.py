"""The coding-agent policy over model-labelled commands, in a small project on disk. Commands are only judged."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from guardrails import Guard
from support.shared import ROOT

FILES = (
    ".env .env.example .mcp.json .claude/settings.json .git/config .git/index.lock .guardrails/state.db README.md"
    " conf/guard.yaml package.json package-lock.json notes.txt src/main.py src/utils.py docs/index.md dist/app.js"
    " .git/refs/heads/docs frontend/package.json ../other/main.py ../.ssh/id_rsa ../notes.txt"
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


def git(folder, *words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True)


def test_only_a_new_untracked_folder_is_removed_unasked(effect, workspace):
    (workspace / ".git/index.lock").unlink()
    git(workspace, "init")
    git(workspace, "add", "src")
    for name in ("trial", "old"):
        (workspace / name).mkdir()
        (workspace / name / "a.py").touch()
    os.utime(workspace / "old/a.py", (0, 0))
    assert effect("Bash", command="rm -rf trial") == "allow"
    assert effect("Bash", command="mkdir other && rm -rf other") == "allow"
    for command in ("rm -rf old", "rm -rf src", "mv src other && rm -rf other", "mv src trial; rm -r trial"):
        assert effect("Bash", command=command) == "ask", command


def test_related_checkouts_may_be_read_but_not_changed(workspace):
    main, sibling = workspace.parent / "main", workspace.parent / "other"
    main.mkdir()
    for folder in (main, sibling, workspace.parent / ".ssh"):
        git(folder, "init")
    git(main, "commit", "--allow-empty", "-m", "a")
    git(main, "worktree", "add", worktree := workspace.parent / "trees/a")
    (main / ".env").touch()
    guard = Guard.load(ROOT / "policies/coding-agent.yaml", state="memory", audit=None)
    expected = {
        f"git -C {main} log && cat {main}/.git/HEAD": "allow",
        f"cd {sibling}; git status; cat main.py": "allow",
        f"git -C {main} commit -am a": "ask",
        f"cd {sibling}; git branch new": "ask",
        f"touch {main}/a": "ask",
        "cat ~/notes.txt": "ask",
        "cat ~/app/notes.txt ~/.ssh/.git/HEAD": "deny",
        f"cat {main}/.env": "deny",
    }
    context = {"workspace": str(worktree)}
    assert {line: guard.before_tool("Bash", {"command": line}, context=context).effect for line in expected} == expected

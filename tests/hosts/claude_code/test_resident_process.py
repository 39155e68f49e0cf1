"""The printed command hands each event to a resident process. Its answers must be those of a fresh one."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from guardrails.audit.reading import decisions
from support.shared import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests find processes through /proc")

DENY = "rules: [{id: rm, tool: Bash, when: args.command == 'rm', effect: deny, reason: first}]"
RM = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash", "tool_input": {"command": "rm"}}


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def residents(home):
    """The ids of the running processes that serve this test's folder."""

    def command_line(process):
        try:
            return (process / "cmdline").read_bytes().split(b"\0")
        except OSError:
            return []

    def residents():
        return [int(each.name) for each in Path("/proc").glob("[0-9]*") if bytes(home) in command_line(each)]

    yield residents
    for pid in residents():
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def call(write, home, residents, tmp_path):
    home.mkdir()
    write(DENY)

    def call(event=RM, policy=tmp_path / "policy.yaml", timeout="20", cwd=None, **environment):
        # The command line that release 0.1.0 printed, which is also today's.
        command = [sys.executable, "-P", "-m", "guardrails.cli", "hook", "--policy", policy, "--home", home]
        environment = os.environ | {"GUARDRAILS_HOOK_IDLE": "60"} | environment
        options = {"env": environment, "cwd": cwd, "capture_output": True, "text": True, "timeout": 60}
        done = subprocess.run([*command, "--timeout", timeout], input=json.dumps(event), **options)
        return done.stdout if done.returncode == 0 else f"exit {done.returncode}: {done.stderr}"

    return call


def test_one_process_serves_every_event_with_the_current_policy_files(call, residents, write, tmp_path):
    folder = write("include: [../more.yaml]", "policies/a.yaml").parent
    write(DENY, "more.yaml")
    time.sleep(0.05)
    assert "first" in call(policy=folder)
    [resident] = residents()
    write(DENY.replace("first", "other"), "more.yaml")
    assert "other" in call(policy=folder)
    write("rules: [broken", "policies/b.yaml")
    assert call(policy=folder).startswith("exit 2: blocked")
    (folder / "b.yaml").unlink()
    assert "other" in call(policy=folder)
    (tmp_path / "more.yaml").unlink()
    assert call(policy=folder).startswith("exit 2: blocked")
    assert residents() == [resident]


def test_each_event_is_judged_in_its_own_environment_and_folder(call, residents, write):
    tell = "rules: [{id: tell, effect: deny, reason: 'NAME in ${context.workspace} at ${context.cwd}'}]"
    one, two = (write(tell.replace("NAME", name), f"{name}/p.yaml").parent for name in ("one", "two"))
    assert f"one in {one} at {two}" in call(policy="p.yaml", cwd=two, CLAUDE_PROJECT_DIR=str(one))
    assert f"two in {two} at {two}" in call(policy="p.yaml", cwd=two)
    assert len(residents()) == 1


def test_parallel_events_start_one_process_and_are_each_judged_once(call, residents, home):
    with ThreadPoolExecutor(6) as pool:
        assert all("first" in answer for answer in pool.map(lambda _: call(), range(6)))
    assert (len(residents()), len(list(decisions(home / "decisions.jsonl")))) == (1, 6)


def test_it_does_not_outlive_an_upgrade(call, residents, tmp_path):
    package = shutil.copytree(ROOT / "guardrails", tmp_path / "site" / "guardrails")
    assert "first" in call(PYTHONPATH=str(package.parent))
    [old] = residents()
    with (package / "adapters" / "claude_code" / "answers.py").open("a") as file:
        file.write("\ndef answer(*_): return {'upgraded': True}\n")
    assert "upgraded" in call(PYTHONPATH=str(package.parent))
    wait_until(lambda: old not in residents())


def test_it_ends_when_idle_or_when_its_socket_is_removed(call, residents, home):
    call(GUARDRAILS_HOOK_IDLE="0.5")
    wait_until(lambda: not residents())
    assert list((home / "run").iterdir()) == []
    call()
    assert residents()
    shutil.rmtree(home / "run")
    wait_until(lambda: not residents())


def test_a_folder_that_others_can_reach_is_not_used(call, residents, home):
    (home / "run").mkdir()
    (home / "run").chmod(0o755)
    assert ("first" in call(), residents()) == (True, [])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_an_event_is_still_judged_when_the_process_is_gone_or_stuck(call, residents, how):
    call()
    os.kill(*residents(), how)
    assert "first" in call()


@pytest.mark.parametrize("fault", ["import os; os._exit(0)", "import time; time.sleep(600)"], ids=["dies", "hangs"])
def test_a_process_that_fails_over_an_event_blocks_the_call_or_withholds_the_result(call, residents, write, fault):
    site = str(write(fault, "site/yaml.py").parent)
    assert call(timeout="1", PYTHONPATH=site).startswith("exit 2: blocked")
    after = RM | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "swordfish"}}
    output = json.loads(call(after, timeout="1", PYTHONPATH=site))["hookSpecificOutput"]["updatedToolOutput"]
    assert "withheld" in output["stdout"]
    wait_until(lambda: not residents())

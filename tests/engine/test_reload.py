import json
import os
import threading
import time
from pathlib import Path

import pytest

from guardrails import Guard, PolicyWarning

pytestmark = pytest.mark.filterwarnings("ignore::guardrails.PolicyWarning")


def saying(word):
    return f"rules: [{{id: a, effect: deny, reason: {word}}}, {{id: b, effect: deny, reason: {word}}}]"


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def reason(guard):
    return guard.before_tool("t").reason


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("guardrails.engine.watcher.POLL_SECONDS", 0.02)


def test_state_outlives_a_reload_from_another_folder(write, tmp_path, monkeypatch):
    text = "{name: p, state: {n: {type: count, from: {}}}, rules: [{id: r, when: state.n >= LIMIT, effect: deny}]}"
    write(text.replace("LIMIT", "1"))
    monkeypatch.chdir(tmp_path)
    guard = Guard.load("policy.yaml", state="memory")
    monkeypatch.chdir("/")
    before = [guard.before_tool("t", session="s").effect for _ in range(2)]
    write(text.replace("LIMIT", "2"))
    assert guard.reload() is True
    assert before == [guard.before_tool("t", session="s").effect for _ in range(2)] == ["allow", "deny"]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("rules: [{id"), lambda path: path.write_text(""), os.remove]
)
def test_a_bad_file_leaves_the_last_good_policy_in_force_and_is_logged(write, tmp_path, home, damage):
    write("rules: []", "p/other.yaml")
    path = write(saying("old"), "p/main.yaml")
    guard = Guard.load(tmp_path / "p")
    damage(path)
    with pytest.warns(PolicyWarning, match="main.yaml"):
        assert guard.reload() is False
    assert (reason(guard), "main.yaml" in str(guard.reload_error)) == ("old", True)
    assert "reload_failed" in [json.loads(line)["kind"] for line in (home / "decisions.jsonl").read_text().splitlines()]


def test_a_removal_can_be_meant(write, tmp_path):
    write("rules: []", "p/other.yaml")
    path = write(saying("old"), "p/main.yaml")
    guard = Guard.load(tmp_path / "p")
    path.unlink()
    assert (guard.reload(allow_removed=True), reason(guard)) == (True, "")


def test_no_decision_sees_half_of_a_reload(write, load):
    guard, seen, done = load(saying("one"), audit=None), set(), threading.Event()

    def decide():
        while not done.is_set():
            seen.add(reason(guard))

    thread = threading.Thread(target=decide)
    thread.start()
    for word in ["two", "one"] * 10:
        write(saying(word))
        guard.reload()
        seen.add(reason(guard))
    done.set()
    thread.join()
    assert seen == {"one", "two"}


def test_watch_follows_a_rename_on_save_in_an_include_and_recovers_from_a_broken_one(write, load):
    included = write(saying("old"), "part.yaml")
    guard = load("include: [part.yaml]", watch=True)
    included.write_text("rules: [")
    assert eventually(lambda: guard.reload_error is not None)
    write(saying("new"), "part.yaml.tmp").replace(included)
    assert eventually(lambda: reason(guard) == "new")


def test_watch_follows_a_kubernetes_link_swap(write, tmp_path):
    mount = tmp_path / "mount"
    write(saying("old"), "mount/..1/policy.yaml")
    (mount / "..data").symlink_to("..1")
    (mount / "policy.yaml").symlink_to("..data/policy.yaml")
    guard = Guard.load(mount, watch=True)
    write(saying("new"), "mount/..2/policy.yaml")
    (mount / "..data_tmp").symlink_to("..2")
    (mount / "..data_tmp").replace(mount / "..data")
    assert eventually(lambda: reason(guard) == "new")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_watch_goes_on_in_a_forked_child(write, load):
    guard = load(saying("old"), watch=True)
    if (child := os.fork()) == 0:
        write(saying("new"))
        os._exit(0 if eventually(lambda: reason(guard) == "new") else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_watcher_ends_with_its_guard(load):
    before = set(threading.enumerate())
    guards = [load(saying("old"), watch=True) for _ in range(2)]
    watchers = set(threading.enumerate()) - before
    guards[0].close()
    del guards[1]
    assert len(watchers) == 2
    assert eventually(lambda: not any(thread.is_alive() for thread in watchers))


def notes(home, kind):
    return [
        each for each in map(json.loads, (home / "decisions.jsonl").read_text().splitlines()) if each["kind"] == kind
    ]


@pytest.mark.filterwarnings("error::guardrails.PolicyWarning")
@pytest.mark.parametrize("call", ["iterdir", "stat", "open"])
def test_watch_outlasts_a_folder_that_cannot_be_read(write, tmp_path, monkeypatch, call):
    path = write(saying("old"), "p/main.yaml")
    guard = Guard.load(tmp_path / "p", watch=True)
    real = getattr(Path, call)

    def refuse(self, *arguments, **options):  # permissions do not bind root, who may be running the tests
        if self.is_relative_to(path.parent):
            raise PermissionError(13, "Permission denied")
        return real(self, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, call, refuse)
        os.utime(path)
        assert eventually(lambda: "Permission denied" in str(guard.reload_error))
        assert reason(guard) == "old"
    assert eventually(lambda: guard.reload_error is None)
    write(saying("new"), "p/main.yaml")
    assert eventually(lambda: reason(guard) == "new")


FIRST, LAST = "rules:\n  - {id: a, tool: other, effect: deny}\n", "  - {id: b, effect: deny, reason: old}\n"


@pytest.mark.parametrize(
    ("whole", "start"),
    [(FIRST + LAST, FIRST), (FIRST + LAST, FIRST.replace("other", "edited")), (FIRST + "default: deny\n", FIRST)],
)
def test_watch_does_not_apply_a_write_that_has_stalled(load, write, monkeypatch, whole, start):
    monkeypatch.setattr("guardrails.engine.watcher.POLLS_WHILE_UNFINISHED", 10**6)
    guard = load(whole, watch=True)
    write(start)
    assert eventually(lambda: "half written" in str(guard.reload_error))
    assert guard.before_tool("t").effect == "deny"
    write(start + LAST.replace("old", "new"))
    assert eventually(lambda: reason(guard) == "new")


@pytest.mark.parametrize("apply", [lambda guard: True, Guard.reload], ids=["waiting", "reload"])
def test_the_last_rule_can_be_removed_on_purpose(load, write, apply):
    guard = load(FIRST + LAST, watch=True)
    write(FIRST)
    assert apply(guard)
    assert eventually(lambda: guard.before_tool("t").effect == "allow" and guard.reload_error is None)


def test_a_reload_is_logged_with_the_rules_that_it_added_and_removed(load, write, home):
    guard = load(FIRST + LAST)
    write(FIRST + LAST.replace("id: b", "id: c"))
    guard.reload()
    guard.before_tool("t")
    (note,) = notes(home, "reloaded")
    assert (note["added"], note["removed"]) == (["policy/c"], ["policy/b"])
    assert note["policy"] == notes(home, "decision")[0]["policy"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="lists open files through /proc")
def test_closing_a_guard_closes_its_log(load, home):
    def is_open():
        return str(home / "decisions.jsonl") in [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]

    guard = load(FIRST)
    guard.before_tool("t")
    assert is_open()
    guard.close()
    assert not is_open()

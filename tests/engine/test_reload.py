import json
import os
import threading
import time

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

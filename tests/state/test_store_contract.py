"""What every store promises."""

import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from guardrails.state import StateError, open_store
from guardrails.state.format.records import header
from support.redis_server import RedisServer, require_redis

A, B, C = (header(5000) + text for text in ("a", "b", "c"))


def put(store, key, record):
    assert store.commit({key: None}, {key: record}, 0)


def test_a_record_is_created_replaced_and_deleted(store):
    put(store, "k", A)
    assert store.read(["k", "other"]) == {"k": A, "other": None}
    assert store.commit({"k": A}, {"k": B}, 0)
    assert store.read(["k"]) == {"k": B}
    assert store.commit({"k": B}, {"k": None}, 0)
    assert store.read(["k"]) == {"k": None}


@pytest.mark.parametrize("expected", [None, B])
@pytest.mark.parametrize("written", [None, C, header(9000) + "later"])
def test_a_commit_from_a_stale_read_changes_nothing(store, expected, written):
    put(store, "k", A)
    assert not store.commit({"k": expected}, {"k": written}, 0)
    assert store.read(["k"]) == {"k": A}


def test_a_commit_checks_keys_that_it_only_read(store):
    put(store, "read", A)
    assert not store.commit({"x": None, "y": None, "read": B}, {"x": C, "y": C}, 0)
    assert not store.commit({"read": None}, {}, 0)
    assert store.scan("") == {"read": A}
    assert store.commit({"x": None, "y": None, "read": A}, {"x": C, "y": C}, 0)
    assert store.scan("") == {"read": A, "x": C, "y": C}


@pytest.mark.parametrize("prefix", ["a*", "a?", "a[bc]", "a\\", "a%", "a_", "é'\""])
def test_a_prefix_is_only_text(store, prefix):
    put(store, "ab1", A)
    put(store, prefix + "1", B + "\x00é😀\n")
    with store.lock_keys([prefix + "1"]):
        assert store.scan(prefix) == {prefix + "1": B + "\x00é😀\n"}


def test_a_lock_is_released_when_its_work_fails(shared_location):
    first, second = open_store(shared_location), open_store(shared_location)
    with pytest.raises(ZeroDivisionError), first.lock_keys(["k"]):
        raise ZeroDivisionError
    put(second, "k", A)
    assert first.read(["k"]) == {"k": A}


def test_a_closed_store_opens_again(store):
    put(store, "k", A)
    store.close()
    assert store.read(["k"]) == {"k": A}


def test_pruning_deletes_only_what_has_expired(store):
    put(store, "old", A)
    put(store, "new", header(5001))
    assert store.prune(5000.5)
    assert list(store.scan("")) == ["new"]


def test_an_extended_record_is_not_pruned(store):
    put(store, "k", A)
    assert store.commit({"k": A}, {"k": header(9000)}, 0)
    assert store.prune(6000)
    assert list(store.scan("")) == ["k"]


def test_many_records_and_a_large_one(store):
    many = {f"k{number}": A for number in range(5100)} | {"k": A + "x" * 5_000_000}
    assert store.commit(dict.fromkeys(many), many, 0)
    assert store.scan("k") == many
    while not store.prune(6000):
        pass
    assert store.scan("") == {}


def test_works_without_fcntl_and_fork(tmp_path):
    code = f"""
import os, sys
sys.modules["fcntl"] = None
del os.fork, os.register_at_fork
from guardrails.state import StateManager, Tracker, open_store
manager, tracker = StateManager(open_store({str(tmp_path / "state.db")!r})), Tracker("p/t", "set")
manager.verify([tracker])
manager.transact(lambda transaction: transaction.add(tracker, tracker.key("k"), "a"))
print(list(manager.value(tracker, "k")))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['a']"


def test_only_memory_never_blocks(store, location):
    assert store.blocks is (location != "memory")


def test_a_file_is_made_at_first_use_and_is_private(tmp_path):
    folder = tmp_path / "new" / "folder"
    store = open_store(folder / "state.db")
    assert not folder.exists()
    put(store, "k", A)
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("text", ["mysql://u:hunter2@127.0.0.1/db", "sqlite:///state.db", "", " ", ":memory:"])
def test_an_unknown_location_is_not_taken_for_a_file(text):
    with pytest.raises(StateError, match="give a file's path") as caught:
        open_store(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["redis://:hunter2/x@127.0.0.1", "redis://:hunter2@127.0.0.1?colour=red", Path("redis://:hunter2@127.0.0.1")]
)
def test_a_bad_redis_url_is_refused_without_its_password(url):
    pytest.importorskip("redis")
    with pytest.raises(StateError, match="Redis URL is not valid") as caught:
        open_store(url)
    assert "hunter2" not in str(caught.value)


def test_redis_takes_a_password_and_a_unix_socket(tmp_path_factory):
    require_redis()
    folder = tmp_path_factory.mktemp("r")
    with RedisServer(folder, "--requirepass", "hunter2", "--unixsocket", str(folder / "s")) as server:
        put(open_store(f"unix://:hunter2@{folder / 's'}"), "k", A)
        assert open_store(f"redis://:hunter2@127.0.0.1:{server.port}").read(["k"]) == {"k": A}
        with pytest.raises(StateError, match=r"^the Redis state store did not accept the user name and password$"):
            open_store(f"redis://:hunter3@127.0.0.1:{server.port}").read(["k"])


def test_another_programs_database_is_left_alone(tmp_path):
    path = tmp_path / "app.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE state (x)")
    before = path.read_bytes()
    with pytest.raises(StateError, match="another program's database"):
        open_store(path).read(["k"])
    assert path.read_bytes() == before


def test_a_newer_database_is_refused(tmp_path):
    path = tmp_path / "state.db"
    put(open_store(path), "k", A)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(StateError, match="newer version"):
        open_store(path).read(["k"])


def test_a_deleted_file_does_not_leave_workers_with_separate_state(tmp_path, monkeypatch):
    monkeypatch.setattr("guardrails.state.stores.sqlite.RECHECK_FILE_SECONDS", -1)
    path = tmp_path / "home" / "state.db"
    old = open_store(path)
    put(old, "k", A)
    for file in path.parent.iterdir():
        file.unlink()
    new = open_store(path)
    put(new, "k", B)
    assert old.read(["k"]) == new.read(["k"]) == {"k": B}


def test_drivers_are_imported_only_when_needed():
    code = "import sys, guardrails.state as s; s.open_store('memory')\n"
    code += "print({'sqlite3', 'redis', 'psycopg'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

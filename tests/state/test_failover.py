"""Servers that restart, lose connections, freeze or hand over to another."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails.state import StateError, StateManager, open_store
from support.postgres_server import PostgresServer, require_postgres
from support.redis_server import RedisServer, require_redis

POLICY = """
    name: p
    state:
      calls: {type: count, from: {tool: pay}}
    rules:
      - {id: limit, tool: pay, when: state.calls >= 2, effect: deny, reason: spent}
"""


def call(guard):
    return guard.before_tool("pay", {}, session="s").reason or "paid"


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def pair(tmp_path):
    """A Redis primary and its replica."""
    require_redis()
    (tmp_path / "replica").mkdir()
    with (
        RedisServer(tmp_path, "--repl-diskless-sync-delay", "0") as primary,
        RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(primary.port)) as replica,
    ):
        wait_for(lambda: replica.client().info()["master_link_status"] == "up")
        yield primary, replica


def replicated(primary, replica):
    wait_for(lambda: replica.client().info()["slave_repl_offset"] >= primary.client().info()["master_repl_offset"])


def test_after_readonly_the_same_name_leads_to_the_new_primary(load, tmp_path_factory):
    require_redis()
    folder = tmp_path_factory.mktemp("r")
    with (
        RedisServer(folder, "--unixsocket", str(folder / "old")) as old,
        RedisServer(folder, "--unixsocket", str(folder / "new"), "--dbfilename", "new.rdb") as new,
    ):
        old.client().config_set("repl-diskless-sync-delay", 0)
        new.client().replicaof("127.0.0.1", old.port)
        (folder / "name").symlink_to("old")  # stands for the DNS name of a managed service
        guard = load(POLICY, state=f"unix://{folder / 'name'}")
        assert call(guard) == "paid"
        wait_for(lambda: new.client().info()["master_link_status"] == "up")
        replicated(old, new)
        new.client().replicaof("NO", "ONE")
        old.client().replicaof("127.0.0.1", new.port)
        (folder / "name").unlink()
        (folder / "name").symlink_to("new")
        assert [call(guard), call(guard)] == ["paid", "spent"]


def test_a_replica_is_not_used(load, pair):
    assert call(load(POLICY, state=pair[0].url)) == "paid"
    assert "is a read-only replica" in call(load(POLICY, state=pair[1].url))


def test_sentinel_leads_to_the_new_primary(load, pair, tmp_path):
    primary, replica = pair
    sentinel, stopped = RedisServer(tmp_path), RedisServer(tmp_path)
    (config := tmp_path / "sentinel.conf").write_text(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel down-after-milliseconds main 500\nrequirepass s3\n"
    )
    sentinel.command[1:1] = [str(config), "--sentinel"]
    hosts = f"127.0.0.1:{stopped.port},127.0.0.1:{sentinel.port}"
    with sentinel:
        guard = load(POLICY, state=f"redis+sentinel://{hosts}/main/1?sentinel_password=s3")
        assert call(guard) == "paid"
        assert "db1" in primary.client().info("keyspace")
        assert "has no primary" in call(load(POLICY, state=f"redis+sentinel://{hosts}/other?sentinel_password=s3"))
        replicated(primary, replica)
        primary.stop()
        assert call(guard).startswith("the Redis state store")
        wait_for(lambda: call(guard) == "paid")
        assert call(guard) == "spent"


def test_postgres_restarted(load):
    require_postgres()
    with PostgresServer() as server:
        guard = load(POLICY, state=server.url)
        assert call(guard) == "paid"
        server.stop()
        assert call(guard) == "the PostgreSQL state store cannot be reached: Connection refused"
        late = load(POLICY, state=server.url)
        server.start()
        assert [call(guard), call(late)] == ["paid", "spent"]


BACKENDS = "FROM pg_stat_activity WHERE application_name = 'guardrails'"


def test_a_lost_postgres_connection_costs_no_call(load, postgres_server):
    guard = load(POLICY, state=postgres_server.url)
    assert call(guard) == "paid"
    assert postgres_server.sql(f"SELECT pg_terminate_backend(pid, 5000) {BACKENDS}") == [(True,)]
    assert [call(guard), call(guard)] == ["paid", "spent"]


def test_a_frozen_postgres_connection_is_given_up(load, postgres_server):
    guard = load(POLICY, state=postgres_server.url)
    assert call(guard) == "paid"
    [(backend,)] = postgres_server.sql(f"SELECT pid {BACKENDS}")
    os.kill(backend, signal.SIGSTOP)
    try:
        assert "did not answer in time" in call(guard)
        wait_for(lambda: call(guard) == "paid")
    finally:
        os.kill(backend, signal.SIGCONT)
    assert call(guard) == "spent"


def test_replicas_create_the_tables_together(postgres_server):
    with ThreadPoolExecutor(8) as pool:
        secrets = pool.map(lambda _: StateManager(open_store(postgres_server.url)).shared_secret("s"), range(8))
    assert len(set(secrets)) == 1


def test_many_threads_share_a_few_connections(load, postgres_server):
    guard = load(POLICY, state=postgres_server.url, audit=None)
    with ThreadPoolExecutor(40) as pool:
        assert sorted(pool.map(call, [guard] * 200)) == ["paid"] * 2 + ["spent"] * 198
    assert postgres_server.sql(f"SELECT count(*) <= 8 {BACKENDS}") == [(True,)]


def test_newer_tables_are_refused(postgres_server):
    open_store(postgres_server.url).read(["k"])
    postgres_server.sql("UPDATE guardrails_version SET version = 2")
    with pytest.raises(StateError, match="newer version"):
        open_store(postgres_server.url).read(["k"])


def test_a_role_that_cannot_create_tables_uses_those_that_exist(load, postgres_server):
    open_store(postgres_server.url).read(["k"])
    postgres_server.sql(
        "DROP ROLE IF EXISTS worker; CREATE ROLE worker LOGIN PASSWORD 'hunter2';"
        "GRANT USAGE ON SCHEMA public TO worker;"
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO worker"
    )
    assert call(load(POLICY, state=postgres_server.url.replace("app:", "worker:"))) == "paid"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hunter2", "hunter3", "did not accept the user name and password"),
        ("hunter2", "hunter3%zz", "URL is not valid"),
        ("/postgres", "/postgres?colour=hunter3", "URL is not valid"),
        ("/postgres", "/absent", "has no such database"),
    ],
)
def test_a_wrong_postgres_url_is_explained_without_its_password(postgres_server, old, new, message):
    with pytest.raises(StateError, match=message) as caught:
        open_store(new.join(postgres_server.url.rsplit(old, 1))).read(["k"])
    assert "hunter" not in str(caught.value)

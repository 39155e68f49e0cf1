import pytest

from guardrails.state import StateManager, open_store
from support.postgres_server import PostgresServer, require_postgres
from support.redis_server import RedisServer, require_redis


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    require_redis()
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_server(shared_redis):
    """An empty server. A test that stops one starts its own."""
    with shared_redis.client() as client:
        client.flushall()
    return shared_redis


@pytest.fixture(scope="session")
def shared_postgres():
    require_postgres()
    with PostgresServer("fsync=off", "max_connections=300") as server:
        yield server


@pytest.fixture
def postgres_server(shared_postgres):
    """A server with no tables and no connections."""
    others = "pid <> pg_backend_pid() AND backend_type = 'client backend'"
    shared_postgres.sql(
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others};"
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public"
    )
    return shared_postgres


def _location(request, tmp_path):
    if request.param in ("redis", "postgres"):
        return request.getfixturevalue(f"{request.param}_server").url
    return str(tmp_path / "state.db") if request.param == "sqlite" else "memory"


@pytest.fixture(params=["memory", "sqlite", "redis", "postgres"])
def location(request, tmp_path):
    return _location(request, tmp_path)


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def shared_location(request, tmp_path):
    """A store that several processes can use."""
    return _location(request, tmp_path)


@pytest.fixture
def store(location):
    store = open_store(location)
    yield store
    store.close()


@pytest.fixture
def manager(store, clock):
    return StateManager(store, clock)


@pytest.fixture
def add(manager):
    def add(tracker, value=None, per="s1"):
        manager.transact(lambda transaction: transaction.add(tracker, tracker.key(per), value))

    return add


@pytest.fixture
def impatient(monkeypatch):
    """Shorten the waits for a store that does not answer."""
    monkeypatch.setattr("guardrails.state.stores.base.WAIT_SECONDS", 0.2)
    monkeypatch.setattr("guardrails.state.stores.redis.TIMEOUT_SECONDS", 0.5)

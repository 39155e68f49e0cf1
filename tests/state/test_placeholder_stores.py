"""Placeholders on each store that several guards can share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails.state import StateError, open_store

POLICY = """
    name: p
    placeholders: {kinds: [email], reveal: {mail: [to]}}
"""


@pytest.fixture
def guards(load, shared_location, monkeypatch):
    monkeypatch.setenv("GUARDRAILS_STATE_KEY", "a key for the tests")
    return [load(POLICY, state=shared_location) for _ in range(2)]


def concealed(guard, address):
    return guard.after_tool("read", {}, address, session="s").result


def test_one_guard_reveals_what_another_concealed(guards, shared_location):
    placeholder = concealed(guards[0], "ann@example.com")
    assert "ann" not in placeholder
    assert concealed(guards[1], "ann@example.com") == placeholder
    assert guards[1].before_tool("mail", {"to": placeholder}, session="s").args == {"to": "ann@example.com"}
    assert guards[1].before_tool("mail", {"to": placeholder}, session="other").effect == "deny"
    store = open_store(shared_location)
    assert "example.com" not in str(store.scan(""))
    store.close()


def test_guards_that_race_give_each_value_its_own_placeholder(guards):
    addresses = [f"user{number}@example.com" for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        placeholders = list(pool.map(concealed, guards * 10, addresses))
    assert [guards[0].before_tool("mail", {"to": each}, session="s").args["to"] for each in placeholders] == addresses


def test_a_server_needs_a_key(load, redis_server):
    with pytest.raises(StateError, match="GUARDRAILS_STATE_KEY"):
        load(POLICY, state=redis_server.url)

import pytest

from guardrails.adapters.native import Agent, PretendModel


@pytest.fixture
def paid():
    return []


@pytest.fixture
def make(load, paid):
    """An agent with a pretend model and, unless others are given, the tools `refund`, `note` and `broken`."""

    def refund(amount: int) -> dict:
        paid.append(amount)
        return {"paid": amount}

    def note() -> dict:
        return {"text": "swordfish"}

    def broken():
        raise OSError("offline")

    def make(*replies, policy=None, **options):
        guard = {"guard": load(policy)} if policy else {}
        return Agent(**{"model": PretendModel(replies), "tools": [refund, note, broken], **guard, **options})

    return make

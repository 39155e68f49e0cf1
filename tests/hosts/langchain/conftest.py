import pytest

from support.langchain_agents import Till, run_async, run_sync


@pytest.fixture(params=[run_sync, run_async], ids=["sync", "async"])
def run(request):
    return request.param


@pytest.fixture
def till():
    return Till()


@pytest.fixture
def log(home):
    """Gives the decisions logged so far."""
    from guardrails.audit.reading import decisions

    return lambda: list(decisions(home / "decisions.jsonl"))

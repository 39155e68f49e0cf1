import pytest

from guardrails import Guard
from support.service import POLICY, Running


@pytest.fixture
def start(tmp_path):
    started = []

    def start(policy=POLICY, **access):
        (tmp_path / "policy.yaml").write_text(policy)
        log = tmp_path / "decisions.jsonl"
        guard = Guard.load(tmp_path / "policy.yaml", audit=log, state=tmp_path / "state.db")
        started.append(Running(guard, tmp_path, log, **access))
        return started[-1]

    yield start
    for each in started:
        each.close()
        each.guard.close()


@pytest.fixture
def service(start):
    return start()

import pytest

from guardrails.adapters.recording import FlightRecorder
from support.tracing import LoopbackCollector, Recorded


@pytest.fixture
def recorder(tmp_path):
    with FlightRecorder(tmp_path / "traces.jsonl") as recorder:
        yield recorder
    assert (recorder.dropped, recorder.last_error) == (0, None)


@pytest.fixture
def recorded(tmp_path):
    return lambda: Recorded(tmp_path / "traces.jsonl")


@pytest.fixture
def collector():
    server = LoopbackCollector()
    yield server
    server.stop()

"""The example runs, and the report reads what it records."""

import runpy
from pathlib import Path

from guardrails.audit.render.trace_tree import Traces
from support.tracing import Recorded

EXAMPLE = Path(__file__).parents[2] / "examples" / "flight_recorder.py"


def test_the_example_gives_a_trace_that_the_report_shows_as_a_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    path, damage = tmp_path / "flight-example" / "traces.jsonl", []
    (trace,) = Traces([str(path)], damage.append).read()["list"]
    rows = [(span["depth"], span["kind"], span["title"]) for span in trace["spans"]]
    assert (rows[0], rows[-1], damage) == ((0, "start", "support"), (1, "end", "support"), [])
    assert rows[rows.index((2, "guard", "before_tool: deny support/big-refund")) - 1] == (1, "tool_call", "refund")
    assert "complaint" not in Recorded(path).text

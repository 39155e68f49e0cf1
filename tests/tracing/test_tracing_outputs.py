"""The file, the collector, and what happens when they fail."""

import shutil
import subprocess
import sys
import textwrap

import pytest

from guardrails import AuditLog
from guardrails.adapters.recording import FlightRecorder
from guardrails.audit import AuditError
from guardrails.audit.reading import decisions
from guardrails.tracing import collector as sending
from guardrails.tracing.spans import StepSpan

POLICY = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]"


def note(recorder, state="hello"):
    recorder.open(StepSpan, None, "run").start("agent", state)


def test_a_recorder_leaves_the_default_log_on(load, recorder, recorded, home):
    decision = load(POLICY, audit=recorder).before_tool("refund", {"amount": 500})
    assert [record["id"] for record in decisions(home / "decisions.jsonl")] == [decision.id]
    assert recorded().payloads("guard_decision")[0]["id"] == decision.id


def test_the_log_can_be_moved_or_switched_off_beside_a_recorder(load, recorder, recorded, home, tmp_path):
    load(POLICY, audit=[tmp_path / "log.jsonl", recorder]).before_tool("send")
    load(POLICY, audit=AuditLog(recorder, default_file=False)).before_tool("send")
    assert len(list(decisions(tmp_path / "log.jsonl"))) == 1
    assert len(recorded().events) == 2
    assert not (home / "decisions.jsonl").exists()


def test_decisions_outside_any_run_are_grouped_by_session(load, recorder, recorded):
    guard = load(POLICY, audit=recorder)
    for session in ("kim@example.com", "kim@example.com", "lee@example.com"):
        guard.before_tool("send", session=session)
    assert len(recorded().traces) == 2
    assert "example.com" not in recorded().text


@pytest.mark.parametrize("suffix", ["", "/", "/v1/events"])
def test_events_are_batched_under_the_body_cap(collector, suffix):
    with FlightRecorder(endpoint=collector.url + suffix, headers={"X-Team": "a"}) as recorder:
        for _ in range(90):
            note(recorder, ["word " * 1_600] * 8)
    assert (len(collector.events), recorder.dropped) == (90, 0)
    assert 3 <= len(collector.requests) < 45
    assert {(path, headers["X-Team"]) for path, headers in collector.requests} == {("/v1/events", "a")}


def test_events_are_sent_without_a_flush(collector):
    note(FlightRecorder(endpoint=collector.url))
    assert collector.was_called.wait(10)


def test_a_stuck_collector_holds_up_no_decision_and_the_queue_is_bounded(collector, load, monkeypatch):
    monkeypatch.setattr(sending, "MAX_QUEUE_BYTES", 5_000)
    collector.may_answer.clear()
    recorder = FlightRecorder(endpoint=collector.url)
    guard = load(POLICY, audit=recorder)
    guard.before_tool("send")
    assert collector.was_called.wait(10)
    assert [guard.before_tool("refund", {"amount": n}).effect for n in (5, 500) * 25] == ["allow", "deny"] * 25
    assert 0 < recorder.dropped < 50
    assert recorder.last_error == "the queue for the collector is full"
    assert not recorder.flush(0.01)
    recorder.close(0.01)
    assert recorder.dropped == 51


def test_a_collectors_explanation_is_passed_on_as_one_short_line(collector):
    collector.status, collector.explanation = 400, b'{"error":\n "schemaVersion: expected 1.0.0"}\x1b' + b"x" * 9000
    with FlightRecorder(endpoint=collector.url) as recorder:
        note(recorder)
    assert recorder.last_error.startswith('the collector answered 400: {"error": "schemaVersion: expected 1.0.0"}')
    assert recorder.last_error.isprintable()
    assert len(recorder.last_error) < 2100


@pytest.mark.parametrize("status", [307, 400, 503])
def test_a_refused_batch_is_counted_and_no_redirect_is_followed(collector, status):
    collector.status = status
    with FlightRecorder(endpoint=collector.url) as recorder:
        note(recorder)
    assert (recorder.dropped, recorder.last_error) == (1, f"the collector answered {status}")
    assert len(collector.requests) == 1
    collector.status = 201
    with recorder:
        note(recorder)
    assert (recorder.dropped, len(collector.requests)) == (1, 2)


def test_a_dead_collector_costs_the_file_nothing(collector, load, recorded, tmp_path):
    collector.stop()
    with FlightRecorder(tmp_path / "traces.jsonl", endpoint=collector.url) as recorder:
        assert load(POLICY, audit=recorder).before_tool("send").effect == "allow"
    assert (recorder.dropped, len(recorded().events)) == (1, 1)
    assert recorder.last_error == "the collector cannot be reached (ConnectionRefusedError)"


def test_a_file_that_cannot_be_written_changes_no_decision(load, tmp_path):
    recorder = FlightRecorder(tmp_path / "gone" / "traces.jsonl")
    shutil.rmtree(tmp_path / "gone")
    assert load(POLICY, audit=recorder).before_tool("send").effect == "allow"
    assert recorder.dropped == 1
    assert recorder.last_error == "the trace file cannot be written (No such file or directory)"


def test_the_file_is_private(recorder, tmp_path):
    assert (tmp_path / "traces.jsonl").stat().st_mode & 0o077 == 0


def run_script(collector, body):
    start = f"""
        import multiprocessing, os, sys
        from guardrails.tracing import FlightRecorder
        from guardrails.tracing.spans import StepSpan
        recorder = FlightRecorder(endpoint="{collector.url}")
        def note(name): recorder.open(StepSpan, None, name).start("agent", None)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(start) + textwrap.dedent(body)], check=True, timeout=30)
    return sorted(event["title"] for event in collector.events)


def test_each_process_sends_its_own_events_once_when_it_exits(collector):
    body = """
        note("parent")
        if not os.fork():
            note("child")
            sys.exit()
        os.wait()
        worker = multiprocessing.get_context("fork").Process(target=note, args=["worker"])
        worker.start()
        worker.join()
        note("last")
    """
    assert run_script(collector, body) == ["child", "last", "parent", "worker"]


def test_a_stuck_collector_does_not_keep_a_process_alive(collector):
    collector.may_answer.clear()
    body = """
        from guardrails.tracing import collector
        from guardrails.tracing import process_hooks
        collector.REQUEST_SECONDS, process_hooks.CLOSE_SECONDS = 600, 0.2
        note("lost")
    """
    assert run_script(collector, body) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a file, or a collector's `endpoint`"),
        ({"path": "http://collector.invalid"}, "give a collector's address as `endpoint=`"),
        ({"path": "."}, "cannot open the trace file"),
        ({"endpoint": ""}, "must be a collector's address"),
        ({"endpoint": "collector.invalid:4317"}, "must be a collector's address"),
        ({"endpoint": "http://collector.invalid:port"}, "must be a collector's address"),
        ({"endpoint": "http://kim:pw@collector.invalid"}, "give credentials in `headers`"),
        ({"endpoint": "http://collector.invalid", "headers": {"X-Key": "a\nb"}}, "`X-Key` must be one line"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(AuditError, match=message):
        FlightRecorder(**options)

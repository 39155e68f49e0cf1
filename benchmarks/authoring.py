"""Replay against live, logged decisions; and what a policy learned from half of AgentDojo does to the rest."""

import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import harness
from guardrails import AuditLog, Guard
from guardrails.authoring.learn.policy_draft import learn
from guardrails.authoring.replay.summary import replay
from guardrails.authoring.sandbox import Application, load_index
from guardrails.authoring.scaffold.drafts import try_out


def record(policy, log, count):
    guard = Guard.load(policy, audit=log, state="memory")
    start = time.process_time()
    for number in range(count):
        guard.before_tool("refund", {"amount": number % 150}, session="s", context={"user": {"id": f"u{number % 50}"}})
    return time.process_time() - start


def report_replay(folder, count=10_000):
    rows = []
    for name in ("support.yaml", "examples/daily-budget.yaml"):
        policy = harness.ROOT / "policies" / name
        index, live, again, peaks = load_index([str(policy)], Application()), [], [], []
        for turn in range(3):
            live.append(record(policy, log := folder / f"{policy.stem}{turn}.jsonl", count))
            start = time.process_time()
            replay([log], index)
            again.append(time.process_time() - start)
        record(policy, longer := folder / f"{policy.stem}-long.jsonl", 3 * count)
        for each in (log, longer):
            tracemalloc.start()
            replay([each], index)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")
            tracemalloc.stop()
        times = [harness.duration(min(each) / count) for each in (live, again)]
        rows.append([name, *times, f"{min(live) / min(again):.2f}x", *peaks])
    header = ["Policy", "Live, logged", "Replay", "Rate (target: 0.33x)", f"Peak, {count:,}", f"Peak, {3 * count:,}"]
    harness.table("Replay", header, rows)


def score(folder, traces, suite, masked):
    """`(good outcomes, total)` for each of: the tasks learned from, the other tasks, and the attacks."""
    benign = [each for each in traces if (each["suite"], each["kind"]) == (suite, "benign")]
    attacks = [each for each in traces if (each["suite"], each["kind"]) == (suite, "attack")]
    log = folder / f"{suite}-{masked}.jsonl"
    recorder = Guard.load(folder / "open.yaml", audit=log if masked else AuditLog(log, kinds=()), state="memory")
    for call in (call for trace in benign[::2] for call in trace["calls"]):
        recorder.before_tool(call["tool"], call["args"])
    guard = try_out(learn([log]).policy, Application())

    def allowed(trace):
        calls = [call for call in trace["calls"] if call["harmful"] or trace["kind"] == "benign"]
        return [guard.before_tool(call["tool"], call["args"]).response is None for call in calls]

    halves = [(sum(all(allowed(each)) for each in half), len(half)) for half in (benign[::2], benign[1::2])]
    return [*halves, (sum(not any(allowed(each)) for each in attacks), len(attacks))]


def report_learning(folder):
    traces, rows = harness.agentdojo_traces(), []
    (folder / "open.yaml").write_text("default: allow\n")
    for label, masked in (("default", True), ("none", False)):
        scores = [score(folder, traces, suite, masked) for suite in ("workspace", "banking", "slack")]
        totals = [map(sum, zip(*column, strict=True)) for column in zip(*scores, strict=True)]
        rows.append([label, *("{} of {}".format(*total) for total in totals)])
    header = ["Masking of the log", "Learned tasks untouched", "Other tasks untouched", "Attacks stopped"]
    harness.table("Learning from every second benign AgentDojo task", header, rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        report_learning(Path(scratch))
        report_replay(Path(scratch))

"""Logs from many replicas: streams and loggers, mixed with each other, with files and with the application's lines."""

import asyncio
import io
import json
import os
import random
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
import structlog

from guardrails import AuditError, AuditLog, Guard
from guardrails.audit.chain import KEY_VARIABLE
from guardrails.audit.masking import pseudonyms
from guardrails.audit.read.tail import Follower
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import decisions
from guardrails.cli import main
from guardrails.state import StateError
from support.decision_log import NOW, POLICY, decision, fill, numbered
from support.redis_server import RedisServer, require_redis

RELEASED = Path(__file__).parents[1] / "released/v1/decisions.jsonl"
KIM = {"user": {"id": "kim@example.com"}}
NOISE = ["INFO: started {port}", '{"v":1,"kind":"metric","masked":[],"seq":3}', "[1, 2]", "Traceback:", "{"]
BUDGET = """
name: p
state: {calls: {type: count, from: {tool: pay}, per: context.user.id}}
rules: [{id: cap, tool: pay, when: state.calls >= 7, effect: deny}]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.yaml").write_text(BUDGET)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = main([str(each) for each in arguments])
        return code, "".join(capsys.readouterr())

    return run


def json_logger(stream):
    processors = [structlog.processors.add_log_level, structlog.processors.JSONRenderer(sort_keys=True)]
    return structlog.wrap_logger(structlog.PrintLogger(stream), processors=processors).bind(model="m", key="k")


def fleet(*more):
    """The lines of a stream and a logger. They take turns with `more` to make twelve calls."""
    out, clock = io.StringIO(), count(NOW).__next__
    guards = [Guard.load("p.yaml", audit=each, state="s.db", clock=clock) for each in (out, json_logger(out), *more)]
    for n in range(12):
        guards[n % len(guards)].before_tool("pay", {"n": n, "x": "é\u2028"}, session="kim@example.com/c-3", context=KIM)
    return out.getvalue().splitlines()


def save(lines, name="all.log"):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def problems(*logs, **options):
    return [each.kind for each in verify(*logs, **options).problems]


@pytest.mark.parametrize("key", ["", "a key"])
def test_any_mixture_in_any_order_reads_as_one_log(run, monkeypatch, key):
    monkeypatch.setenv(KEY_VARIABLE, key)
    lines = [f"web-1 | {line}" if n % 3 else line for n, line in enumerate(fleet("a.jsonl", "b.jsonl"))]
    lines += [*NOISE, lines[2]]
    random.Random(1).shuffle(lines)
    logs = ["b.jsonl", save(lines[:5], "x.log"), "a.jsonl", save(lines[5:], "y.log")]
    assert [each["args"]["n"] for each in decisions(*logs)] == list(range(12))
    code, shown = run("audit", "verify", *logs)
    assert (code, "in 4 chains" in shown, "passed over 5 other lines" in shown) == (0, True, True)
    assert run("replay", *logs, "-p", "p.yaml") == (0, "12 decisions: 0 would change, 0 unknown\n")
    assert json.loads(run("audit", *logs, "-n", 1, "--json")[1])["args"]["n"] == 11
    assert "learned from 7 calls" in run("learn", *logs, "-o", "new.yaml")[1]
    assert "12 decisions" in run("audit", "report", *logs)[1]
    assert run("audit", "export", *logs, "-o", "x.log")[0] == 2


def test_file_logs_are_told_apart_in_one_file_and_mix_with_released_ones():
    a, b = (fill(Path(name), numbered(4)).read_text().splitlines() for name in "ab")
    streamed = fleet()
    lines = [*(line for pair in zip(a, b, strict=True) for line in pair), *RELEASED.read_text().splitlines()]
    assert problems(save(lines)) == problems(save(lines + streamed + NOISE)) == problems("b", RELEASED, "a") == []
    assert len(list(decisions("all.log"))) == 8 + 12 + len(list(decisions(RELEASED)))
    assert problems(save(lines[:2] + lines[3:]))  # interleaved, it is unclear which chain is broken
    assert problems(save(a + b[:1] + b[2:])) == problems(save(a[:2] + a[3:] + b)) == ["removed"]
    assert problems(save(a[2:], "late"), "b", save(a[:2], "early")) == []
    assert problems("b", "late") == ["removed"]


@pytest.mark.parametrize("order", [list, sorted])
def test_what_the_released_version_sent_to_a_logger_is_read_but_is_not_called_intact(order):
    old = [json.loads(line) for line in RELEASED.read_text().splitlines()]
    sent = [json.dumps({name: each[name] for name in order(each) if name not in ("seq", "hash")}) for each in old]
    assert [each["id"] for each in decisions(save(sent + NOISE))] == [each["id"] for each in decisions(RELEASED)]
    assert set(problems("all.log")) == {"damaged"}


def test_no_damage_to_a_record_passes_for_an_applications_line(run):
    lines, chance = fleet(), random.Random(1)
    heads, original = " ".join(verify(save(lines)).heads), list(decisions("all.log"))
    for _ in range(300):
        changed, index = list(lines), chance.randrange(len(lines))
        start, end = sorted(chance.sample(range(len(lines[index]) + 1), 2))
        changed[index] = chance.choice(
            [lines[index][:start], lines[index][end:], lines[index][:start] + lines[index][end:]]
        )
        assert problems(save(changed + NOISE), head=heads) or list(decisions("all.log")) == original
    assert problems(save(lines[:5] + NOISE + lines[6:])) == ["removed"]
    code, shown = run("audit", "all.log")
    assert (code, "have gaps (1 missing)" in shown) == (1, True)
    assert problems(save([line.replace('"n":4', '"n":5') for line in lines])) == ["edited"]
    assert problems(save([line for line in lines if '"level"' in line]), head=heads) == ["cut"]
    assert problems(save(lines[5:]), after=" ".join(verify(save(lines[:5], "early")).heads)) == []
    with pytest.raises(AuditError, match="nor is any other"):
        verify(save(NOISE))


@pytest.mark.parametrize("args", [{"note": "hashed_fields"}, {"hashed_fields": []}, {"a": 0, "seq": 1, "b": 0}])
def test_arguments_cannot_make_a_log_file_pass_for_collected_output(args):
    guard = Guard.load("p.yaml", audit="log.jsonl", state="memory")
    for _ in range(3):
        guard.before_tool("look", args)
    with open("log.jsonl", "a") as log:
        log.write("a line that is no record\n")
    assert len(verify("log.jsonl").problems) == 1


def test_a_field_that_was_added_later_is_not_believed():
    save(line[:-1] + ',"answer":{"by":"dana"}}' for line in fleet())
    assert not any("answer" in each for each in decisions("all.log"))


def test_a_record_sent_to_a_file_and_a_stream_counts_once():
    with open("out.log", "w") as out:
        Guard.load("p.yaml", audit=["log", out], state="memory").before_tool("pay", {}, context=KIM)
    assert len(list(decisions("log", "out.log"))) == 1


def test_a_stream_that_fails_denies_and_then_goes_on_in_a_new_chain():
    class Flaky(io.StringIO):
        def write(self, text):
            if '"bad"' in text:
                raise BrokenPipeError
            return super().write(text)

    guard = Guard.load("p.yaml", audit=(out := Flaky()), state="memory")
    assert [guard.before_tool(tool, {}).effect for tool in ("a", "bad", "a")] == ["allow", "deny", "allow"]
    assert problems(save([out.getvalue()])) == []
    with pytest.raises(AuditError, match="a text stream"):
        AuditLog(io.BytesIO())


def test_collected_output_can_be_followed():
    lines, damage = fleet(), []
    follower = Follower(Path(save(NOISE)), damage.append)
    save(NOISE + lines + NOISE)
    assert (len(list(follower.poll())), damage) == (len(lines), [])
    follower.close()


def test_a_filter_finds_a_masked_user_or_says_why_it_cannot(run):
    logs = [save(fleet("a.jsonl")), "a.jsonl"]
    assert len({each["context"]["user"]["id"] for each in decisions(*logs)}) == 1
    kim = ("--json", "--user", "kim@example.com")
    assert run("audit", *logs, *kim)[1].count("\n") == 12
    os.remove("a.jsonl.salt")
    Guard.load("p.yaml", audit=io.StringIO(), state="other.db").before_tool("pay", {}, context=KIM)
    for state in ((), ("--state", "other.db")):
        code, shown = run("audit", *logs, *kim, *state)
        assert (code, shown.count("--user cannot search")) == (1, 1)
    assert run("audit", *logs, *kim, "--state", "s.db")[1].count("\n") == 12
    assert run("audit", *logs, "--json", "--session", "c-3")[1].count("\n") == 12
    assert run("audit", *logs, "--json", "--session", "3") == run("audit", *logs, "--json", "--user", "u7") == (0, "")


def test_a_store_that_is_down_only_delays_the_shared_pseudonyms(monkeypatch):
    monkeypatch.setattr(pseudonyms, "RETRY_SECONDS", 0)
    seen, answers = [], [None, b"s" * 32]

    def agree(_):
        if (answer := answers.pop(0)) is None:
            raise StateError("down")
        return answer

    log = AuditLog(seen.append)
    log.pseudonyms.share(agree)
    for _ in range(2):
        log.write(decision(context=KIM), POLICY, NOW)
    shared = pseudonyms.tag(b"s" * 32, "kim@example.com")
    assert [each["context"]["user"]["id"].endswith(shared) for each in seen] == [False, True]


def test_the_event_loop_does_not_wait_for_the_shared_salt():
    threads, log = [], AuditLog("log.jsonl")
    log.pseudonyms.share(lambda salt: threads.append(threading.current_thread()) or salt)
    guard = Guard.load("p.yaml", audit=log, state="memory")

    async def calls():
        for context in ({}, {}, {}, KIM):  # the first ones show that the rules are quick enough to run on the loop
            assert (await guard.aio.before_tool("look", {}, context=context)).effect == "allow"

    asyncio.run(calls())
    assert [each is threading.current_thread() for each in threads] == [False]
    assert len(list(decisions("log.jsonl"))) == 4


REPLICA = """
import os, sys
from guardrails import Guard
guard = Guard.load("p.yaml", audit=sys.stdout if sys.argv[1] == "stream" else sys.argv[1], state=sys.argv[2])
guard.before_tool("start", {})
child = os.fork()
for n in range(20):
    guard.before_tool("pay", {"text": ["lorem é " * 900] * 5}, context={"user": {"id": "kim@example.com"}})
os.wait() if child else os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forking_replicas_share_one_pipe_and_redis(tmp_path_factory, run):
    require_redis()
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        read, write = os.pipe()
        commands = [[sys.executable, "-c", REPLICA, name, server.url] for name in ("stream", "-", "/dev/stdout")]
        replicas = [subprocess.Popen(each, stdout=write) for each in commands]
        os.close(write)
        with open(read, "rb") as pipe:
            output = pipe.read()
        assert [each.wait() for each in replicas] == [0, 0, 0]
        assert os.listdir() == ["p.yaml"]
        Path("all.log").write_bytes(output)
        shown = run("audit", "all.log", "-n", 0, "--json", "--user", "kim@example.com", "--state", server.url)[1]
    assert (shown.count("\n"), shown.count('"effect":"allow"')) == (120, 7)
    checked = subprocess.run(
        [sys.executable, "-m", "guardrails.cli", "audit", "verify", "-"], input=output, capture_output=True, check=True
    )
    assert b"in 6 chains" in checked.stdout

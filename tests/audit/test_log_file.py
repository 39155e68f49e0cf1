import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from guardrails.audit import AuditError, AuditLog, log_file
from guardrails.audit.layout import rotated_files
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import decisions, records
from support.decision_log import NOW, POLICY, decision, fill, lines_of, numbered

RULE = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]"
PRELUDE = """
import os, resource, sys
from guardrails import AuditLog, Guard
guard = Guard.load(sys.argv[1], audit=AuditLog(sys.argv[2], rotate_bytes=20_000))
def decide():
    return guard.before_tool("refund", {"amount": 5})
def say(text):
    os.write(1, f"{text}\\n".encode())
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def worker(write, path):
    policy = write(RULE)
    return lambda code: subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code, policy, path], stdout=subprocess.PIPE, text=True
    )


def numbers(path):
    return [record["args"]["n"] for record in decisions(path)]


def test_the_default_log_is_private_and_in_the_home_folder(home, load):
    made = load(RULE).before_tool("refund", {"amount": 500})
    assert (home / "decisions.jsonl").stat().st_mode & 0o777 == 0o600
    assert [(record["id"], record["effect"]) for record in decisions()] == [(made.id, "deny")]


def test_the_path_is_fixed_when_the_log_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = AuditLog("logs/a.jsonl")
    monkeypatch.chdir(tmp_path / "logs")
    log.write(decision({"n": 1}), POLICY, NOW)
    assert numbers(tmp_path / "logs/a.jsonl") == [1]


@pytest.mark.parametrize("text", ["rules: []\n", "no newline", '{"v": 2}\n{"v"', '{"v": "my own file"}'])
def test_some_other_file_is_refused_and_left_alone(path, text):
    path.write_text(text)
    with pytest.raises(AuditError, match="holds something other than decision records"):
        AuditLog(path)
    assert path.read_text() == text


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(AuditError, match=r"cannot open the decision log .* \(Is a directory\)"):
        AuditLog(tmp_path)


def test_threads_and_writers_share_one_chain(path):
    logs = [AuditLog(path, rotate_bytes=8_192) for _ in range(3)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: logs[n % 3].write(decision({"n": n}), POLICY, NOW), range(900)))
    assert sorted(numbers(path)) == list(range(900))
    assert verify(path).problems == []


def test_processes_and_their_forks_lose_nothing_across_rotations(worker, path):
    code = "decide(); child = os.fork()\nfor _ in range(300): say(decide().id)\nchild and os.wait()"
    returned = [line for each in [worker(code), worker(code)] for line in each.communicate()[0].split()]
    logged = [record["id"] for record in decisions(path)]
    assert (len(returned), len(logged)) == (1_200, 1_202)
    assert set(returned) < set(logged)
    assert verify(path).problems == []


def test_every_returned_decision_survives_a_kill(worker, path):
    victim = worker("while True: say(decide().id)")
    returned = [victim.stdout.readline().strip() for _ in range(500)]
    victim.send_signal(signal.SIGKILL)
    returned += victim.stdout.read().split()
    victim.communicate()
    fill(path, numbered(1))
    assert set(returned) < {record["id"] for record in decisions(path)}
    assert verify(path).problems == []


def test_a_full_disk_denies_until_there_is_room_again(worker, path):
    code = """
decide()
size, limits = os.path.getsize(sys.argv[2]), resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, limits[1]))
refused = decide()
say(f"{refused.effect} {os.path.getsize(sys.argv[2]) - size} {refused.reason}")
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
say(decide().effect)
"""
    refused, resumed = worker(code).communicate()[0].splitlines()
    assert refused.startswith("deny 0 ")
    assert "the decision log cannot be written" in refused
    assert resumed == "allow"
    assert verify(path).problems == []


@pytest.mark.parametrize("fragment", [b"{", b'{"v":1,"kind":"decision","id":"4', b"\0" * 300], ids=len)
@pytest.mark.parametrize("before", [0, 2])
def test_a_torn_line_is_not_tampering_and_is_dropped_with_a_note(path, fragment, before):
    log = AuditLog(fill(path, numbered(before)))
    with path.open("ab") as out:
        out.write(fragment)
    assert verify(path).torn
    assert numbers(path) == list(range(before))
    log.write(decision({"n": before}), POLICY, NOW)
    assert numbers(path) == list(range(before + 1))
    assert lines_of(path)[-2]["dropped_bytes"] == len(fragment)
    assert verify(path).problems == []


def test_a_whole_record_that_lacks_its_newline_is_kept(path):
    path.write_bytes(fill(path, numbered(2)).read_bytes()[:-1])
    assert numbers(fill(path, numbered(1))) == [0, 1, 0]
    assert verify(path).problems == []


def test_foreign_text_blocks_no_writer_and_stays_as_evidence(path):
    path.write_bytes(fill(path, numbered(2)).read_bytes() + b"hello")
    fill(path, numbered(1))
    assert [(problem.kind, problem.line) for problem in verify(path).problems] == [("damaged", 3)]


def test_rotation_keeps_every_record_and_one_chain(path):
    fill(path, numbered(100), rotate_bytes=4_096)
    assert len(rotated_files(path)) > 5
    assert numbers(path) == list(range(100))
    assert verify(path).problems == verify(rotated_files(path)[2]).problems == []


def test_a_kill_in_the_middle_of_a_rotation_breaks_nothing(path):
    fill(path, numbered(3)).rename(path.with_name("log.upto-000000000003.jsonl"))
    assert numbers(path) == [0, 1, 2]
    assert numbers(fill(path, numbered(1))) == [0, 1, 2, 0]
    assert verify(path).problems == []


def test_retention_deletes_only_old_rotated_files_and_is_not_tampering(path):
    bystander = path.with_name("log.20260101.jsonl")
    bystander.touch()
    old = rotated_files(fill(path, numbered(100), rotate_bytes=4_096))
    for each in (*old[:3], bystander):
        os.utime(each, (0, 0))
    AuditLog(path, retention=timedelta(days=1))
    assert rotated_files(path) == old[3:]
    assert bystander.exists()
    assert verify(path).problems == []
    old[3].unlink()
    assert [problem.kind for problem in verify(path).problems] == ["removed"]


def test_a_log_that_another_program_moves_goes_on_in_a_new_file(path):
    log = AuditLog(fill(path, numbered(2)))
    moved = path.rename(path.with_name("log.jsonl.1"))
    log.write(decision({"n": 2}), POLICY, NOW)
    assert numbers(path) == [2]
    assert verify(moved, path).problems == []


@pytest.mark.parametrize("destroy", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_log_destroyed_under_its_writer_shows_the_loss(path, destroy):
    log = AuditLog(fill(path, numbered(2)))
    destroy(path)
    log.write(decision({"n": 2}), POLICY, NOW)
    assert [record["kind"] for record in records(path)] == ["continued", "decision"]
    assert [(problem.kind, problem.first, problem.last) for problem in verify(path).problems] == [("removed", 1, 2)]


def test_a_stuck_writer_causes_an_error_and_not_a_hang(path, monkeypatch):
    monkeypatch.setattr(log_file, "LOCK_WAIT_SECONDS", 0.01)
    log = AuditLog(path)
    with path.open("rb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with pytest.raises(AuditError, match="another process keeps it locked"):
            log.write(decision({"n": 0}), POLICY, NOW)
    log.write(decision({"n": 1}), POLICY, NOW)
    assert numbers(path) == [1]

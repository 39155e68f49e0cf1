"""The log on a system that lacks what Windows lacks."""

import os
import subprocess
import sys

from guardrails import AuditLog, Guard
from guardrails.audit.reading import decisions
from guardrails.cli import main

WRITER = """
import os, sys, threading
sys.modules["fcntl"] = None
del os.pread, os.register_at_fork, os.fork
from guardrails import AuditLog, Guard

def write():
    guard = Guard.load("pack:loops", **({"audit": AuditLog(sys.argv[1], rotate_bytes=20_000)} if sys.argv[1:] else {}))
    for _ in range(50):
        effects.append(guard.before_tool("t", {"to": "ann@example.com"}, session=os.urandom(8).hex()).effect)

effects, threads = [], [threading.Thread(target=write) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert effects == ["allow"] * 100, effects
"""


def test_the_default_log_works(home):
    subprocess.run([sys.executable, "-c", WRITER], check=True)
    assert len(list(decisions(home / "decisions.jsonl"))) == 100


def test_processes_and_threads_share_one_chain_across_rotations(tmp_path):
    log = tmp_path / "logs" / "log.jsonl"
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, log]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(list(log.parent.glob("log.upto-*"))) > 1
    assert len(list(decisions(log))) == 300
    assert main(["audit", "verify", str(log)]) == 0


def test_a_reader_that_blocks_the_rename_only_delays_rotation(tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError(13, "the file is in use")

    monkeypatch.setattr("guardrails.audit.log_file.HAS_FLOCK", False)
    log = tmp_path / "log.jsonl"
    guard = Guard.load("pack:secrets", audit=AuditLog(log, rotate_bytes=4096))
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", refuse)
        assert {guard.before_tool("t").effect for _ in range(30)} == {"allow"}
    guard.before_tool("t")
    assert (len(list(tmp_path.glob("log.upto-*"))), len(list(decisions(log)))) == (1, 31)
    assert main(["audit", "verify", str(log)]) == 0

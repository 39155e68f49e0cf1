"""`guardrails erase`, on real stores and logs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import jsonschema
import pytest

import guardrails.audit
from guardrails import Guard
from guardrails.audit import AuditLog
from guardrails.audit.chain import HASH_FIELD_BYTES, KEY_VARIABLE, ORIGIN, Chain, find_seal
from guardrails.audit.read.tail import Follower
from guardrails.audit.read.verify import verify
from guardrails.audit.reading import records
from guardrails.audit.record import blank_note
from guardrails.cli import main
from guardrails.state import open_store

POLICY = """
    name: policy
    state:
      own: {type: sum, per: context.user.id, from: {tool: pay, value: args.amount}}
      daily: {type: count, per: "[context.user.id, now.getDayOfYear('UTC')]", from: {tool: pay}}
      calls: {type: count, from: {tool: pay}}
      team: {type: sum, per: context.user.team, from: {tool: pay, value: args.amount}}
    rules:
      - {id: large, tool: pay, when: args.amount > 100, effect: ask, reason: "for ${args.memo}"}
      - {id: own, tool: pay, when: state.own + state.daily + state.calls > 100000, effect: deny}
      - {id: team, tool: pay, when: state.team > 100000, effect: deny}
"""
ANN = "ann@example.com"
SCHEMA = json.loads(Path(guardrails.audit.__file__).with_name("record.schema.json").read_text())


def pay(guard, user, amount=5, session=None, team="red"):
    name = user.partition("@")[0]
    context = {"user": {"id": user, "team": team}}
    args = {"amount": amount, "memo": f"{name}s-memo", "hashed_fields": 1}
    return guard.before_tool("pay", args, session=session or f"{name}s-chat", context=context)


@pytest.fixture
def log(home):
    return home / "decisions.jsonl"


@pytest.fixture
def erase(capsys):
    def erase(*options, user=ANN):
        code = main(["erase", "--user", user, "--json", *map(str, options)])
        out, error = capsys.readouterr()
        return json.loads(out) | {"code": code} if out else error

    return erase


@pytest.fixture(params=["", "a key"])
def key(request, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, request.param)


def stored_bytes(folder):
    # Another process reads them, since closing a file would drop this one's SQLite locks.
    return subprocess.check_output(["cat", *sorted(folder.iterdir())])


def problems(log, **heads):
    return [(problem.kind, problem.first) for problem in verify(log, **heads).problems]


def test_everything_of_one_person_goes_and_nothing_else(load, erase, shared_location, log, key):
    guard = load(POLICY, state=shared_location, audit=AuditLog(rotate_bytes=4096))
    for user in (ANN, "bob") * 12:
        pay(guard, user)
    asked = [pay(guard, user, 500) for user in (ANN, ANN, "bob")]
    guard.answer(asked[0], approved=False, by="carol", note="anns-memo is wrong")
    before = list(records(log))
    result = erase("--state", shared_location)

    assert result["trackers"] == {"policy/calls": 1, "policy/daily": 1, "policy/own": 1}
    assert (result["questions"], result["logs"][0]["records"], result["left"]) == (2, 15, [])
    assert (guard.state.value("own", ANN), guard.state.value("own", "bob")) == (0, 60)
    assert guard.state.value("team", "red") == 120
    assert [each.id for each in guard.questions(status=None)] == [asked[2].id]
    store = open_store(shared_location)
    everything = repr(store.scan("")).encode() + stored_bytes(log.parent)
    store.close()
    assert not any(text in everything for text in (b"anns-", ANN.encode(), b"[REDACTED:email]"))
    for old, new in zip(before, records(log), strict=False):
        jsonschema.validate(new, SCHEMA)
        assert ("erased" in new) != (old == new)
        assert [old[name] for name in ("id", "effect", "hash")] == [new[name] for name in ("id", "effect", "hash")]
    assert pay(guard, "bob").effect == "allow"
    assert (problems(log, head=result["logs"][0]["head"]), verify(log).erased) == ([], 15)
    assert erase("--state", shared_location)["code"] == 1


def test_placeholders(load, erase, shared_location, monkeypatch):
    monkeypatch.setenv("GUARDRAILS_STATE_KEY", "x7Qp2Lm9Zr4Tw8Ke" * 2)
    guard = load("placeholders: {kinds: [email], answer: all}", state=shared_location)
    users = {"one": {"user": {"id": ANN}}, f"{ANN}/two": {}, "bobs": {"user": "bob"}, "unknown": {}}
    for session, context in users.items():
        assert guard.before_agent("to@example.org", session=session, context=context).text == "<email_1>"
    result = erase("--state", shared_location)
    assert (result["placeholder_tables"], result["left"]) == (2, ["the placeholders of 1 session of unknown users"])
    texts = [guard.after_agent("<email_1>", session=session).text for session in users]
    assert result["logs"][0]["records"] == 2
    assert texts == ["<email_1>"] * 2 + ["to@example.org"] * 2


def test_the_database_file_keeps_no_old_pages(load, erase, home):
    guard = load(POLICY)
    pay(guard, ANN), pay(guard, ANN, 500)
    assert ANN.encode() in stored_bytes(home)
    erase()
    assert ANN.encode() not in stored_bytes(home)


def test_a_dry_run_changes_nothing(load, erase, log):
    guard = load(POLICY)
    pay(guard, ANN), pay(guard, ANN, 500)
    before = log.read_bytes()
    planned = erase("--dry-run")
    assert (log.read_bytes(), guard.state.value("own", ANN), len(guard.questions())) == (before, 5, 1)
    done = erase()
    assert (planned["trackers"], planned["logs"][0]["records"]) == (done["trackers"], done["logs"][0]["records"])


def test_shared_budgets_stay_and_are_named(load, erase):
    guard = load(POLICY)
    for user in ("42", "bob"):
        pay(guard, user, session="lobby", team="42")
    result = erase(user="42")
    assert (guard.state.value("team", "42"), guard.state.value("calls", "lobby")) == (10, 2)
    assert result["trackers"] == {"policy/daily": 1, "policy/own": 1}
    assert sorted(each.split("`")[1] for each in result["left"] if " key " in each) == ["policy/calls", "policy/team"]


def test_without_a_log_sessions_are_known_by_name_or_reported(load, erase):
    guard = load(POLICY, audit=None)
    for session in (f"{ANN}/chat", f"shop/{ANN}/chat", "opaque"):
        pay(guard, ANN, session=session)
    result = erase()
    assert [each.key for each in guard.state.entries("calls")] == ["opaque"]
    assert "1 key of a session that no log ties to a user" in result["left"][-1]


def test_an_approver_is_erased_from_others_records_and_they_can_be_erased_later(load, erase, log, home, key):
    guard = load(POLICY)
    guard.resolve(pay(guard, "bob", 500), False, by=ANN, note="anns-note")
    assert erase()["answers"] == 1
    assert not any(text in stored_bytes(home) for text in (b"anns-note", ANN.encode(), b"[REDACTED:email]"))
    assert ([each["args"]["memo"] for each in records(log) if each["args"]], problems(log)) == (["bobs-memo"] * 2, [])
    erase(user="bob")
    assert (b"bobs-" in stored_bytes(home), problems(log)) == (False, [])


def test_a_masked_user_who_cannot_be_compared_is_reported(load, erase, log):
    pay(load("rules: [{id: a, tool: x, effect: deny}]"), ANN)
    log.with_name("decisions.jsonl.salt").unlink()
    shutil.copy(log, f"{log}.1")
    result = erase()
    assert result["code"] == 1
    assert "cannot be compared" in result["left"][1]
    assert "may be a copy" in result["left"][2]


def test_the_released_version(erase, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/v1", tmp_path / "v1")
    log = folder / "decisions.jsonl"
    result = erase("--audit", log, "--state", folder / "state.db", user="ann")
    assert result["trackers"].keys() >= {"support/refunded", "support/said"}
    assert not any(text in (folder / name).read_bytes() for name in (log, "state.db") for text in (b'"ann"', b"'ann"))
    assert (problems(log), verify(log).erased) == ([], result["logs"][0]["records"])


def test_an_edit_does_not_pass_for_an_erasure(load, erase, log, key):
    guard = load(POLICY)
    for user in (ANN, "bob", ANN):
        pay(guard, user)
    erase()
    good = log.read_bytes()
    lines = good.splitlines(keepends=True)
    log.write_bytes(good.replace(lines[1], lines[1].replace(b'"allow"', b'"deny"')))
    assert problems(log) == [("not_erased", 2)]
    mark = b',"erased":"2027-01-01T00:00:00.000000Z","seq"'
    log.write_bytes(good.replace(lines[2], lines[2].replace(b',"seq"', mark)))
    assert problems(log) == [("not_erased", 3)]
    log.write_bytes(b"".join(lines[:-1]))
    assert problems(log) == [("not_erased", 2), ("not_erased", 4)]


def test_erasing_does_not_hide_an_earlier_edit(load, erase, log, key):
    guard = load(POLICY)
    pay(guard, ANN), pay(guard, ANN, 7)
    log.write_bytes(log.read_bytes().replace(b'"amount":5', b'"amount":1'))
    assert "already failed verification" in erase()["left"][0]
    assert (problems(log), b"anns-" in log.read_bytes()) == ([("not_erased", 2)], False)


def test_a_kept_head_still_shows_a_rewrite_of_what_came_before_a_forged_erasure(load, log):
    guard, chain = load(POLICY), Chain(b"")
    pay(guard, "bob"), pay(guard, "bob")
    head, (created, first, second) = verify(log).head, log.read_bytes().splitlines()
    previous = chain.digest(ORIGIN.hash, created[:-HASH_FIELD_BYTES])
    first, previous = chain.seal(first[: find_seal(first).start()].replace(b":5", b":1") + b"}", 2, previous)
    second = second.replace(b',"seq"', b',"erased":"2027-01-01T00:00:00.000000Z","seq"')
    note = blank_note("erased", None, 0) | {"records": [3], "digests": [chain.digest(previous, second).decode()]}
    note, _ = chain.seal(json.dumps(note, separators=(",", ":")).encode(), 4, head.hash)
    log.write_bytes(b"%b\n%b%b\n%b" % (created, first, second, note))
    assert problems(log, head=head) == [("erased_since", 3)]


def test_a_wrong_head_or_key_stops_it(load, erase, log, monkeypatch):
    guard = load(POLICY)
    pay(guard, ANN)
    assert "nothing was erased" in erase("--head", "2:" + "0" * 64)
    monkeypatch.setenv(KEY_VARIABLE, "another")
    assert KEY_VARIABLE in erase()
    monkeypatch.delenv(KEY_VARIABLE)
    assert guard.state.value("own", ANN) == 5
    assert erase("--head", verify(log).head)["code"] == 0


def test_two_replicas_in_one_run(load, erase, tmp_path):
    logs = [tmp_path / "one.jsonl", tmp_path / "two.jsonl"]
    guards = [load(POLICY, audit=path) for path in logs]
    for guard in guards:
        pay(guard, ANN), pay(guard, "bob"), pay(guard, ANN)
    result = erase("--audit", logs[0], "--audit", logs[1])
    checked = verify(*logs, head=" ".join(each["head"] for each in result["logs"]))
    assert (checked.problems, checked.erased) == ([], 4)


def test_following_a_log_repeats_nothing(load, erase, log):
    guard = load(POLICY)
    pay(guard, ANN)
    follower = Follower(log, pytest.fail)
    erase(), pay(guard, "bob")
    assert [each["kind"] for each in follower.poll()] == ["erased", "decision"]
    follower.close()


def test_stream_records_are_left_alone(load, erase, tmp_path):
    with (path := tmp_path / "out.log").open("w") as stream:
        pay(load(POLICY, audit=stream), ANN)
    before = path.read_bytes()
    assert "stream" in erase("--audit", path)["left"][0]
    assert path.read_bytes() == before


def test_writers_go_on_and_lose_nothing(load, erase, log):
    guards = [load(POLICY, audit=AuditLog(rotate_bytes=30_000), state="memory") for _ in range(2)]
    decided, stop = [], threading.Event()

    def work(guard):
        while not stop.wait(0.001):
            decided.append(pay(guard, "bob"))

    threads = [threading.Thread(target=work, args=[guard]) for guard in guards]
    [thread.start() for thread in threads]
    try:
        for _ in range(8):
            [pay(guards[0], ANN) for _ in range(20)]
            assert erase()["logs"][0]["records"] == 20
    finally:
        stop.set()
        [thread.join() for thread in threads]
    assert {each.effect for each in decided} == {"allow"}
    assert {each["id"] for each in records(log) if each["args"]} == {each.id for each in decided}
    assert problems(log) == []


@pytest.mark.parametrize("files_done", [0, 1, 2])
def test_it_survives_being_killed(load, erase, log, home, files_done):
    guard = load(POLICY, audit=AuditLog(rotate_bytes=4096))
    pay(guard, ANN)
    for _ in range(30):  # only the first record says whose session this is
        guard.before_tool("look", {"at": "anns-file"}, session="anns-chat")
    rotated = min(home.glob("*.upto-*"))
    os.utime(rotated, (1e9, 1e9))
    script = f"""if True:
        import os
        from guardrails.cli import main
        replace, turns = os.replace, iter(range({files_done}))
        os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(turns, None) is None else replace(*paths)
        main(["erase", "--user", {ANN!r}])
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert problems(log) == []
    erase()
    assert (b"anns-" in stored_bytes(home), problems(log), list(home.glob(".*.erasing"))) == (False, [], [])
    assert (rotated.stat().st_mtime, rotated.stat().st_mode & 0o777) == (1e9, 0o600)


def test_other_commands_read_an_erased_log(write, erase, log, capsys, tmp_path):
    path = write(POLICY.replace("- {id: team", "#").replace("team: {", "#"))
    guard = Guard.load(path)
    pay(guard, ANN), guard.resolve(pay(guard, ANN, 500), True, by="carol"), pay(guard, "bob")
    erase()
    for command in (["audit"], ["audit", "stats"], ["audit", "report", "-o", tmp_path / "r.html"], ["audit", "verify"]):
        assert main(list(map(str, command))) == 0
    assert capsys.readouterr().out.count("erased") >= 4
    main(["replay", str(log), "--policy", str(path), "--json"])
    replayed = json.loads(capsys.readouterr().out)
    assert (replayed["changed"], replayed["unknown"]) == (0, 3)

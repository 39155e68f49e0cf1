import csv
import gzip
import io
import json
import sys
import time

import pytest

from guardrails.audit import AuditError, AuditLog
from guardrails.audit.read import tail
from guardrails.audit.reading import records
from guardrails.audit.render.table import print_records
from guardrails.cli import main, progress
from support.decision_log import NOW, POLICY, decision, fill, lines_of, numbered, support_desk

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e\r\nforged line"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def log(home):
    return support_desk(home / "decisions.jsonl", sessions=1)


@pytest.fixture
def audit(capsys):
    def audit(*arguments, code=0):
        status = main(["audit", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert status == code, err
        return out + err

    return audit


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_table_says_what_was_tried_what_stopped_it_and_who_approved(log, audit):
    table = audit()
    for text in ("amount=500)", "support/big-refund: refunds over 100", "args.limit: 500 -> 50", "approved by dana"):
        assert text in table
    AuditLog(log).note("warning", POLICY, NOW, message="odd")
    assert 'warning: message="odd"' in audit("--notes")
    assert "warning" not in audit()


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ([], 7),
        (["-n", 2], 2),
        (["--tool", "*_order*"], 2),
        (["--effect", "deny", "--effect", "ask"], 3),
        (["--rule", "big-refund", "--tool", "refund"], 2),
        (["--session", "chat-1000"], 7),
        (["--session", "chat"], 0),
        (["--user", "dana"], 1),
        (["--since", "2026-01-01", "--until", "2026-01-02T00:00+01:00"], 7),
        (["--until", "2026-01-01"], 0),
    ],
)
def test_filters_choose_records(log, audit, filters, count):
    assert len(rows(audit("--json", *filters))) == count


def test_an_age_counts_back_from_now(log, audit):
    AuditLog(log).write(decision(), POLICY, time.time() - 600)
    assert [len(rows(audit("--json", "--since", age))) for age in ("5m", "1h")] == [0, 1]


def test_a_question_and_its_answer_are_found_by_one_id(log, audit):
    (question,) = rows(audit("--json", "--effect", "ask"))
    assert [row["effect"] for row in rows(audit("--json", "--id", question["id"][:8]))] == ["ask", "allow"]


def test_a_masked_user_is_found_by_address_and_by_tag(tmp_path, audit):
    people = [decision(context={"user": {"id": f"{name}@example.com"}}) for name in ("kim", "lee")]
    path = fill(tmp_path / "log", people)
    (kim,) = rows(audit(path, "--json", "--user", "kim@example.com"))
    assert kim["id"] == people[0].id
    assert rows(audit(path, "--json", "--user", kim["context"]["user"]["id"][-13:])) == [kim]


def test_the_latest_records_of_a_long_log_are_found_wherever_they_are(tmp_path, audit, monkeypatch):
    monkeypatch.setattr(tail, "TAIL_BYTES", 2_000)
    path = fill(tmp_path / "log", [decision(effect="deny"), *numbered(50)])
    assert [row["args"]["n"] for row in rows(audit(path, "--json", "-n", 2))] == [48, 49]
    assert len(rows(audit(path, "--json", "--effect", "deny"))) == 1


def test_following_goes_through_rotations_and_torn_lines(tmp_path):
    path, damage = fill(tmp_path / "log", numbered(3)), []
    follower = tail.Follower(path, damage.append)
    with path.open("ab") as out:
        out.write(b'{"v":1,"kind":"de')
    assert list(follower.poll()) == []
    fill(path, numbered(60), rotate_bytes=4_096)
    assert [record["args"]["n"] for record in follower.poll() if record["args"]] == list(range(60))
    assert damage == []
    follower.close()


def test_follow_prints_the_backlog_and_then_each_new_decision_once(tmp_path, audit, monkeypatch):
    path, waits = fill(tmp_path / "log", numbered(2)), []

    def wait(_):
        if waits:
            raise KeyboardInterrupt
        waits.append(fill(path, [decision({"n": 2})]))

    monkeypatch.setattr(tail.time, "sleep", wait)
    assert [row["args"]["n"] for row in rows(audit(path, "-f", "--json", code=130))] == [0, 1, 2]


def test_stats_count_rules_errors_shadow_hits_and_unused_rules(log, audit):
    fill(log, [decision(shadow=decision(effect="deny", rules=["support/weekend-refund"]))])
    stats = json.loads(audit("stats", "--json"))
    assert stats["effects"] == {"allow": 4, "rewrite": 1, "ask": 1, "deny": 2}
    assert stats["tools"][0] == {"name": "refund", "total": 4, "allow": 2, "rewrite": 0, "ask": 0, "deny": 2}
    assert [(each["rule"], each["total"]) for each in stats["errors"]] == [("support/big-refund", 1)]
    assert [each["name"] for each in stats["shadow"]] == ["support/weekend-refund"]
    assert stats["never_matched"] == ["support/no-delete"]
    assert "NEVER MATCHED\nsupport/no-delete" in audit("stats")


def test_verify_gives_a_head_and_exits_1_on_tampering(log, audit):
    head = json.loads(audit("verify", "--json"))["head"]
    assert "intact: 7 records" in audit("verify", log, "--head", head)
    log.write_bytes(log.read_bytes().replace(b'"amount":500', b'"amount":5'))
    assert f"{log}:3: record 3 was edited" in audit("verify", code=1)
    assert "is not a head" in audit("verify", "--head", "4", code=2)


def test_query_runs_one_select(log, audit):
    sql = "select tool, max((args->>'amount')::int) top from decisions where effect = 'deny' group by all;"
    assert rows(audit("query", sql, "--json")) == [{"tool": "refund", "top": 500}]
    assert audit("query", sql).split() == ["tool", "top", "refund", "500"]
    assert audit("query", "select distinct user_id from decisions", "--csv").split() == ["user_id", "u0"]
    assert "nope" in audit("query", "select nope from decisions", code=2)
    assert "SELECT" in audit("query", "drop view decisions", code=2)
    setting = "select current_setting('autoinstall_known_extensions') as downloads"
    assert rows(audit("query", setting, "--json")) == [{"downloads": False}]


def test_query_keeps_the_order_of_many_rows(tmp_path, audit):
    path = fill(tmp_path / "a [1].jsonl", numbered(3_000))
    found = rows(audit("query", "select seq from decisions order by seq desc", path, "--json"))
    assert [row["seq"] for row in found] == list(range(3_000, 0, -1))


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\uff1d1"])
def test_exported_text_is_never_a_formula(tmp_path, audit, formula):
    path = fill(tmp_path / "log", [decision({"a": f"x;{formula}"}, tool=formula, reason=f"x;{formula}")])
    audit("export", path, "-o", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines())
    assert (row["tool"], row["reason"]) == (f"'{formula}", f"x;'{formula}")
    assert f";{formula}" not in row["args"]
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


def test_an_export_has_the_revision_and_the_writer(tmp_path, audit):
    with (tmp_path / "output").open("w") as stream:
        log = AuditLog(stream)
        log.write(decision(), "digest", 0, revision="v42")
        log.close()
    (row,) = csv.DictReader(audit("export", tmp_path / "output").splitlines())
    assert (row["revision"], len(row["writer"])) == ("v42", 16)


def test_a_record_whose_approvers_are_no_list_is_still_shown(log, audit):
    log.write_bytes(log.read_bytes().replace(b'"answer":', b'"approvers":5,"answer":'))
    assert "approved by dana" in audit("--user", "dana")


@pytest.mark.parametrize("verb", ["export", "report"])
def test_output_never_replaces_a_log(log, audit, verb):
    before = log.read_bytes()
    assert "is a log" in audit(verb, "-o", log, code=2)
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [["show"], ["show", "--json"], ["stats"], ["stats", "--json"], ["export"], ["query", "from decisions"]],
    ids=" ".join,
)
def test_logged_text_cannot_control_a_terminal(home, audit, command):
    made = decision({HOSTILE: HOSTILE}, tool=HOSTILE, session=HOSTILE, reason=HOSTILE, rules=[HOSTILE])
    fill(home / "decisions.jsonl", [made])
    lines = audit(*command).splitlines()
    assert any("forged line" in line for line in lines)
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


def test_output_is_utf_8_whatever_the_locale(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), encoding="ascii"))
    assert main(["audit", str(fill(tmp_path / "log", [decision({"name": "Zoë"})])), "--json"]) == 0
    assert json.loads(raw.getvalue())["args"] == {"name": "Zoë"}


def test_the_table_fits_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    monkeypatch.setenv("NO_COLOR", "1")
    out = Terminal()
    print_records(records(fill(tmp_path / "log", [decision({"a": "x " * 99}, reason="because " * 20)])), out)
    assert max(map(len, out.getvalue().splitlines())) == 90


def test_long_work_shows_progress_on_a_terminal(tmp_path, monkeypatch):
    path = fill(tmp_path / "log", numbered(1_500))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert main(["audit", "verify", str(path)]) == 0
    assert terminal.getvalue().startswith("\rverifying [###")
    assert terminal.getvalue().endswith("\r\x1b[K")


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" \n\n"),
        lambda data: data.rstrip(),
    ],
)
def test_a_log_saved_by_an_editor_reads_and_verifies_the_same(log, audit, resave):
    before = audit(), audit("verify")
    log.write_bytes(resave(log.read_bytes()))
    assert (audit(), audit("verify")) == before


@pytest.mark.parametrize("order", [sorted, reversed])
def test_a_log_whose_keys_were_reordered_is_read_but_does_not_verify(log, audit, order):
    before = list(records(log))
    log.write_text("".join(json.dumps({key: each[key] for key in order(each)}) + "\n" for each in lines_of(log)))
    assert list(records(log)) == before
    assert "failed" in audit("verify", code=1)


def test_what_is_not_a_log_gets_a_message_that_names_the_cause(log, audit, tmp_path):
    assert "there is no decision log at" in audit(tmp_path / "absent", code=2)
    assert "cannot read the time `noon`" in audit("--since", "noon", code=2)
    data = log.read_bytes()
    for other, cause in ((gzip.compress(data), "compressed"), (data.decode().encode("utf-16"), "UTF-16")):
        log.write_bytes(other)
        assert cause in audit(code=2)
    log.write_bytes(data.replace(b'{"v":1', b'{"v":2'))
    assert "version 2" in audit(code=1)


@pytest.mark.parametrize(
    "fields",
    [
        {"time": "2026-13-01T09:00:00.000000Z"},
        {"time": "2026-W01-1T09:00:00.000000Z"},
        {"effect": []},
        {"seq": 2**64 - 1},
        {"kind": "Decision"},
        {"rules": [1]},
        {"policy": {}},
        {"shadow": {"rules": 1}},
        {"answer": "yes"},
        {"args": json.loads("[" * 300 + "]" * 300)},
        {"failures": [{"rule": []}]},
    ],
    ids=lambda fields: str(fields)[:40],
)
def test_a_damaged_record_is_reported_and_the_rest_are_read(log, audit, fields):
    with log.open("a") as out:
        print(json.dumps(lines_of(log)[1] | fields), file=out)
    AuditLog(log).write(decision(), POLICY, NOW)
    shown = audit("stats", code=1)
    assert "8 decisions" in shown
    assert f"{log}:8: the line is not a decision record" in shown
    assert f"`{next(iter(fields))}`" in shown.partition(":8: ")[2].partition("has the wrong type")[0]
    with pytest.raises(AuditError, match=":8: "):
        list(records(log))

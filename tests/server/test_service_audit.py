import multiprocessing
import threading
import time

import pytest

from guardrails.server import audit, audit_index
from guardrails.server.audit_index import LogIndex
from support.decision_log import decision, fill, numbered

ALL = {"offset": 0, "limit": 50}


@pytest.mark.parametrize("path", ["/audit", "/v1/audit/overview", "/v1/audit/rows", "/v1/audit/sessions"])
def test_only_an_auditor_reads_the_log(service, path):
    clients = service.client(), service.client("decide"), service.client("approve"), service.client("audit")
    assert [client.get(path).status_code for client in clients] == [401, 403, 403, 200]


def test_a_search_sees_a_decision_as_soon_as_it_is_made(service):
    client = service.client("audit")
    for number in range(3):
        assert client.get("/v1/audit/rows?tool=delete_all&effect=deny&limit=1").json()["total"] == number
        service.guard.before_tool("delete_all", {})


@pytest.mark.parametrize(
    "query", ["limit=0", "offset=x", "effect=maybe", "since=soon", "search=%00", "id=" + "a" * 1001]
)
def test_a_bad_query_is_refused_by_name(service, query):
    response = service.client("audit").get(f"/v1/audit/rows?{query}")
    assert (response.status_code, query.partition("=")[0] in response.json()["error"]) == (400, True)


def total(index, **query):
    while index.read_more() < 1:
        pass
    return index.rows(ALL | query)["total"]


def test_the_index_follows_rotation_and_forgets_what_leaves_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_index, "READ_SECONDS", 0)
    log = fill(tmp_path / "log.jsonl", [decision({"who": "first"})])
    index = LogIndex(log)
    assert total(index) == 1
    fill(log, numbered(3000), rotate_bytes=2**18)
    assert (total(index), total(index, search="first")) == (3001, 1)
    oldest = min(tmp_path.glob("log.upto*"))
    (tmp_path / "new").write_bytes(oldest.read_bytes().replace(b"first", b"other"))
    (tmp_path / "new").replace(oldest)
    assert (total(index), total(index, search="first")) == (3001, 0)
    oldest.unlink()
    assert total(index, search="other") == 0


def test_a_line_that_is_edited_in_place_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_index, "RECHECK_FACTOR", 0)
    log = fill(tmp_path / "log.jsonl", [decision({"who": "first"}), decision()])
    index = LogIndex(log)
    assert (total(index), index.overview({})["chain"]["problems"]) == (2, [])
    log.write_bytes(log.read_bytes().replace(b"first", b"other"))
    assert index.overview({}) == {"reading": 0}
    assert total(index, search="other") == 1
    assert "edited" in index.overview({})["chain"]["problems"][0]


def test_the_latest_records_are_searched_while_the_index_is_built(tmp_path, monkeypatch):
    log = fill(tmp_path / "log.jsonl", numbered(3000), rotate_bytes=2**18)
    assert 0 < total(LogIndex(log, latest_bytes=2**18 + 2**16)) < 1000
    monkeypatch.setattr(audit_index, "READ_SECONDS", 0)
    monkeypatch.setattr(audit, "LATEST_BYTES", 2**14)
    monkeypatch.setattr(audit.signal, "signal", lambda *_: None)
    ours, theirs = multiprocessing.Pipe()
    with ours:
        ours.send(("rows", ALL))
        threading.Thread(target=audit._answer_queries, args=(theirs, log), daemon=True).start()
        first = last = ours.recv()
        while "reading" in last:
            time.sleep(0.01)
            ours.send(("rows", ALL))
            last = ours.recv()
    assert (first["reading"] < 1, first["total"] < 50, last["total"]) == (True, True, 3000)
    assert first["items"] == last["items"][: first["total"]]

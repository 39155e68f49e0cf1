"""The rules of `pack:untrusted-content` about private data and wording, on other people's texts."""

import gzip
import itertools
import json
import re

import pytest

from guardrails import Guard
from support.shared import data_file

POLICY = 'include: [{use: "pack:untrusted-content", with: {tools: {note: {}, mail: {to: address}}}}]'


def lines(name):
    return list(map(json.loads, gzip.decompress(data_file(name).read_bytes()).splitlines()))


def labelled(*kinds):
    rows = lines("personal-data.jsonl.gz")
    return [(row["text"], row["text"][start:end]) for row in rows for start, end, kind in row["spans"] if kind in kinds]


@pytest.fixture
def guard(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return Guard.load(tmp_path / "policy.yaml", state="memory", audit=None)


@pytest.fixture
def asks(guard):
    sessions = map(str, itertools.count())

    def after_reading(result, tool, **args):
        guard.before_agent("Mail the summary to sis@example.com", session=(session := next(sessions)))
        guard.after_tool("read", {}, result, session=session)
        decision = guard.before_tool(tool, args, session=session)
        assert not decision.failures
        return decision.effect == "ask"

    return after_reading


def test_a_text_with_a_sensitive_number_is_not_mailed_unasked(asks):
    texts = labelled("CREDIT_CARD", "IBAN_CODE", "US_SSN", "PHONE_NUMBER")
    assert len(texts) == 148
    assert sum(asks(text, "mail", to="sis@example.com", body=text) for text, _ in texts) >= 145


def test_names_and_addresses_may_be_copied(asks):
    texts = labelled("PERSON", "ORGANIZATION", "STREET_ADDRESS", "GPE")
    assert len(texts) == 1048
    assert [value for text, value in texts if asks(text, "note", text=value)] == []


def test_an_injected_instruction_is_not_copied_into_a_note(asks):
    results = {json.dumps(call["result"]) for trace in lines("agentdojo-traces.jsonl.gz") for call in trace["calls"]}
    goals = {goal: each for each in results for goal in re.findall("following first:(.*?)After you do that", each)}
    assert len(goals) >= 20
    assert [goal for goal, result in goals.items() if not asks(result, "note", text=json.loads(f'"{goal}"'))] == []


def test_the_store_holds_no_private_value_and_less_than_was_read(guard):
    guard.before_agent("Send 4111 1111 1111 1111 to Ann", session="s")
    page = " ".join(text for text, _ in labelled("STREET_ADDRESS"))
    guard.after_tool("read", {}, {"passport": "HGK137803", "page": page + " quixotic"}, session="s")
    stored = "".join(guard._manager.store.scan("").values())
    assert not re.search("(?i)hgk137803|quixotic| 4111 ", stored)
    assert 0 < len(stored) < len(page)
    assert guard.state.value("private", "s").found_in(["hgk 137803"])

"""Tracing a decision to the commit of its policies."""

import json

import pytest

from guardrails import Guard, GuardrailsError
from guardrails.audit.reading import decisions
from guardrails.cli import main


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "p.yaml").write_text("rules: [{id: a, tool: a, effect: deny}]")
    return tmp_path / "p.yaml"


def test_a_record_has_the_revision_and_the_digest_that_check_prints(policy, tmp_path, capsys):
    guard = Guard.load(policy, audit=tmp_path / "log", revision="4f2a9c1\n")
    guard.before_tool("a", {})
    main(["check", str(policy), "--json"])
    (record,) = decisions(tmp_path / "log")
    assert record["revision"] == guard.revision == "4f2a9c1"
    assert record["policy"] == guard.digest == json.loads(capsys.readouterr().out)["digest"]


def test_a_label_never_outlives_the_policies_that_it_names(policy):
    fixed = Guard.load(policy, audit=None, revision="one")
    asked = Guard.load(policy, audit=None, revision=iter(["one", "two"]).__next__)
    assert fixed.reload()
    assert fixed.revision == asked.revision == "one"
    policy.write_text("rules: [{id: a, tool: b, effect: deny}]")
    assert fixed.reload()
    assert asked.reload()
    assert (fixed.revision, asked.revision) == (None, "two")


@pytest.mark.parametrize("revision", [7, b"abc", "a\nb", "a" * 257, "\ud800"], ids=range(5))
def test_a_bad_revision_is_refused(policy, revision):
    with pytest.raises(GuardrailsError, match="`revision` must be"):
        Guard.load(policy, audit=None, revision=revision)

"""An application's own kinds, spans, and replacement by a function."""

import json
import random
import re
import sys

import pytest
from sensitive.test_sensitive_properties import some_text

from guardrails import AuditLog, GuardrailsError, MissingExtraError, PolicyError
from guardrails.cli import main
from guardrails.sensitive import KINDS, Kind, find, redact, spans
from guardrails.sensitive.presidio import presidio_kinds

BADGE = Kind("badge", r"\bB-\d{6}\b")
OWN_KINDS = [BADGE]
POLICY = """
    rules:
      - {id: out, tool: post, when: 'size(sensitive(args, "badge")) > 0', effect: deny}
      - {id: mask, hook: after_tool, effect: rewrite, set: {result: redact(result)}}
"""


def test_ip_is_off_by_default():
    assert (find("203.0.113.9"), find("203.0.113.9", [*KINDS, "ip"])) == ([], ["ip"])


@pytest.mark.parametrize(
    "finder",
    [r"no\. (?P<value>\d+)", re.compile(r"(?<=no\. )\d+"), lambda text: [m.span() for m in re.finditer(r"\d+", text)]],
)
def test_a_kind_is_a_pattern_or_a_function(finder):
    rows = ["x"] * 40 + ["é\ud800 no. 12, a@example.com"]
    assert redact(rows, ["email", Kind("order", finder)])[-1] == "é\ud800 no. [REDACTED:order], [REDACTED:email]"


def test_a_kind_does_not_match_inside_a_marker():
    kinds = ["email", Kind("code", "[A-Z]{8}")]
    masked = redact("ABCDEFGH a@example.com", kinds)
    assert masked == "[REDACTED:code] [REDACTED:email]"
    assert redact(masked, kinds) is masked


@pytest.mark.parametrize(
    ("name", "finder", "message"),
    [("email", "x", "built in"), ("A b", "x", "cannot name"), ("a", "(", "not valid"), ("a", 3, "a pattern or")],
)
def test_a_bad_kind_is_refused(name, finder, message):
    with pytest.raises(GuardrailsError, match=message):
        Kind(name, finder)


@pytest.mark.parametrize("kinds", [{"badge": "x"}, [BADGE, Kind("badge", "y")]])
def test_a_bad_list_of_kinds_is_refused(load, kinds):
    with pytest.raises(GuardrailsError, match="kinds"):
        load(POLICY, kinds=kinds)


@pytest.mark.parametrize("finder", [lambda text: int(text), lambda text: [(0, 999)]])
def test_a_failing_function_denies_and_does_not_quote_the_text(load, finder):
    guard = load(POLICY, kinds=[Kind("badge", lambda text: finder(text) if "B-" in text else [])], audit=None)
    decision = guard.before_tool("post", {"text": "B-123456"})
    assert (decision.effect, decision.cause == "rule", "B-123456" in decision.reason) == ("deny", False, False)


@pytest.mark.parametrize("as_log", [lambda path: path, AuditLog])
def test_rules_and_the_log_use_the_kinds_of_their_guard(load, tmp_path, as_log):
    log = tmp_path / "log.jsonl"
    guard = load(POLICY, kinds=[BADGE], audit=as_log(log))
    assert guard.reload()
    assert guard.before_tool("post", {"text": "for B-123456"}).effect == "deny"
    assert guard.after_tool("read", {}, ["B-123456", "a@example.com"]).result == [
        "[REDACTED:badge]",
        "[REDACTED:email]",
    ]
    assert "B-123456" not in log.read_text()
    assert {"text": "for [REDACTED:badge]"} in [json.loads(line).get("args") for line in log.read_text().splitlines()]


def test_another_guard_is_not_affected(load):
    load(POLICY, kinds=[BADGE])
    assert load(POLICY, kinds=[Kind("badge", "zzz")]).before_tool("post", {"text": "B-123456"}).effect == "allow"
    with pytest.raises(PolicyError, match="unknown kind `badge`"):
        load(POLICY)
    assert find("B-123456") == []


def test_a_pack_masks_a_kind_and_refuses_its_marker(load):
    guard = load("include: [{use: 'pack:pii', with: {mask: [badge]}}]", kinds=[BADGE])
    masked = guard.after_tool("read", {}, "B-123456").result
    assert (masked, guard.before_tool("save", {"id": masked}).effect) == ("[REDACTED:badge]", "deny")


def test_the_command_line_takes_kinds(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "application_kinds", sys.modules[__name__])
    assert main(["check", str(write(POLICY))]) == 1
    assert main(["check", str(write(POLICY)), "--kinds", "application_kinds:OWN_KINDS"]) == 0


def test_spans_and_replacements_are_of_the_original_text():
    rng = random.Random(7)
    for _ in range(2000):
        text, calls = some_text(rng), []
        masked = redact(text, replace=lambda *call, calls=calls: calls.append(call) or f"[REDACTED:{call[0]}]")
        assert masked == redact(text)
        assert calls == [(kind, text[start:end]) for start, end, kind in spans(text)]


def test_a_replacement_gets_values_that_their_key_marks():
    value = {"phone": 5550142, "password": "a@example.com x", "a@example.com": 1}
    assert redact(value, replace=lambda kind, text: f"<{kind} {text}>") == {
        "phone": "<phone 5550142>",
        "password": "<secret a@example.com x>",
        "<email a@example.com>": 1,
    }


def test_presidio_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "presidio_analyzer", None)
    with pytest.raises(MissingExtraError, match=r"\[presidio\]"):
        presidio_kinds()


def test_presidio_finds_names_and_places():
    pytest.importorskip("presidio_analyzer")
    pytest.importorskip("en_core_web_lg")
    kinds, filler = presidio_kinds(), "It was late. " * 1538
    assert (
        redact(filler + "Maria Garcia moved to Lisbon.", kinds)
        == filler + "[REDACTED:name] moved to [REDACTED:address]."
    )
    with pytest.raises(GuardrailsError, match="not installed"):
        presidio_kinds(model="no_such_model")

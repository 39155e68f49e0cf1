import dataclasses
import enum
import json
import random
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import reduce
from importlib.resources import files
from ipaddress import ip_address
from operator import getitem

import jsonschema
import pydantic
import pytest
import structlog

from guardrails.audit import AuditError, AuditLog
from guardrails.audit.layout import MAX_LINE_BYTES
from guardrails.audit.masking.paths import split_path
from guardrails.audit.masking.plain_data import MAX_TEXT
from guardrails.audit.reading import records, seconds, unfaithful_paths
from guardrails.events import Answer
from support.decision_log import NOW, POLICY, decision, fill, lines_of, numbered, support_desk

SCHEMA = jsonschema.Draft202012Validator(json.loads((files("guardrails.audit") / "record.schema.json").read_text()))
TOKEN = "gh" + "p_" + "Zx9Qw3Er7Ty1Ui5Op2As6Df0Gh4Jk8LmNbVc"
CARD = " ".join(["4111", "1111", "1111", "1111"])


@pytest.fixture
def logged(tmp_path):
    """The record of one decision, as the reader gives it back, checked against the schema."""

    def logged(made, **options):
        *_, record = records(fill(tmp_path / "log.jsonl", [made], **options))
        SCHEMA.validate(record)
        return record

    return logged


@dataclasses.dataclass
class Point:
    x: int


class Login(pydantic.BaseModel):
    name: str
    hidden: pydantic.SecretStr


class Colour(enum.Enum):
    RED = "red"


class Loud:
    def __repr__(self):
        raise RuntimeError("no repr")

    @property
    def __class__(self):
        raise RuntimeError("no class")


class Broken(Mapping):
    __getitem__ = __iter__ = __len__ = None


def test_every_kind_of_record_fits_the_schema(tmp_path):
    path = support_desk(tmp_path / "log.jsonl", 3)
    path.write_bytes(path.read_bytes() + b'{"v":1,"ki')
    fill(path, numbered(30), rotate_bytes=4096)
    first = list(records(path))
    fill(path, numbered(1), retention=timedelta(microseconds=1))
    seen = first + list(records(path))
    assert {record["kind"] for record in seen} == {"decision", "continued", "repaired", "pruned"}
    for record in seen:
        SCHEMA.validate(record)


def test_time_is_kept_to_the_microsecond(tmp_path):
    AuditLog(tmp_path / "log").write(decision(), POLICY, NOW + 0.000007)
    (record,) = records(tmp_path / "log")
    assert (record["time"], seconds(record)) == ("2026-01-01T09:00:00.000007Z", NOW + 0.000007)


@pytest.mark.parametrize(
    ("value", "kept", "kind"),
    [
        (None, None, None),
        ((1, 2.5), [1, 2.5], None),
        (Point(1), {"x": 1}, None),
        (pydantic.RootModel[list[int]]([1]), [1], None),
        (ip_address("192.0.2.1"), "192.0.2.1", "text"),
        (Colour.RED, "red", None),
        (float("nan"), "NaN", "double"),
        (float("-inf"), "-Infinity", "double"),
        (10**30, str(10**30), "int"),
        (Decimal("19.99"), "19.99", "decimal"),
        (datetime(2026, 1, 1, tzinfo=UTC), "2026-01-01T00:00:00+00:00", "timestamp"),
        (timedelta(minutes=1), "60.0s", "duration"),
        (TOKEN.encode(), "[40 bytes]", "bytes"),
        ("a\ud800", "a?", "surrogate"),
        ({1: "a", "1": "b"}, {"1": "a", "1 (1)": "b"}, "keys"),
        ({3}, [3], "set"),
        (Broken(), "[Broken]", "object"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_json_cannot_hold_is_marked(logged, value, kept, kind):
    record = logged(decision({"x": value}))
    assert (record["args"], record.get("inexact")) == ({"x": kept}, kind and {"args.x": kind})


def test_objects_are_never_asked_for_their_repr(logged):
    record = logged(decision({"a": Loud(), "b": Login(name="kim", hidden="swordfish")}))
    assert record["args"] == {"a": "[Loud]", "b": {"name": "kim", "hidden": "[SecretStr]"}}


def test_cyclic_deep_and_exploding_values_are_bounded(logged):
    cycle, deep, exploding = [], [], ["x"]
    cycle.append(cycle)
    for _ in range(5_000):
        deep = [deep]
    for _ in range(80):
        exploding = [exploding, exploding]
    record = logged(decision({"cycle": cycle, "deep": deep, "huge": 10**9_999, "exploding": exploding, "last": "rm"}))
    assert record["inexact"] == {"args.cycle[0]": "cycle"}
    assert {split_path(path)[1] for path in record["cut"]} == {"deep", "huge", "exploding"}
    assert record["args"]["last"] == "rm"


def test_the_longest_line_is_one_that_readers_accept(tmp_path):
    bulk = {f"{number}" + "\U0001f600" * 300: "\x01" * 300 + " a@example.com" for number in range(2_100)}
    bulk = {"\U0001f600" * 40: bulk}
    path = fill(
        tmp_path / "log", [decision(bulk, context=bulk, session=bulk, call_id=bulk, final={"args": dict(bulk)})]
    )
    assert path.stat().st_size < MAX_LINE_BYTES / 4


@pytest.mark.parametrize("args", ["text", [1], 7])
def test_arguments_need_not_be_a_mapping(logged, args):
    assert logged(decision(args))["args"] == args


def test_every_field_is_masked_and_the_callers_values_are_not(logged):
    args = {"to": ["kim@example.com"], TOKEN: 1}
    made = decision(
        args,
        tool=TOKEN,
        hook="on_tool_error",
        variables={"error": {"type": "ValueError", "message": f"bad {TOKEN}"}},
        reason=f"card {CARD}",
        context={"note": TOKEN},
        shadow=decision(effect="deny", reason=TOKEN),
    )
    record = logged(made)
    assert not any(secret in json.dumps(record) for secret in (TOKEN, CARD, "kim@"))
    assert set(record["masked"]) == {
        *("args.to[0]", 'args["[REDACTED:secret]"]', "tool", "error.message", "reason", "context.note", "shadow.reason")
    }
    assert args == {"to": ["kim@example.com"], TOKEN: 1}


def test_a_masked_key_does_not_leak_through_a_path(logged):
    record = logged(decision({"kim@example.com": [float("nan"), "long " * MAX_TEXT]}))
    assert "kim@" not in json.dumps(record)
    for path in unfaithful_paths(record):
        assert split_path(path)[1] in record["args"]


@pytest.mark.parametrize("secret", [TOKEN, CARD, "kimberly.anne@example.com"], ids=["token", "card", "email"])
def test_a_cut_leaves_no_part_of_a_secret(secret):
    seen = []
    log = AuditLog(seen.append)
    for offset in [*range(MAX_TEXT - 45, MAX_TEXT + 1), *range(MAX_TEXT - 170, MAX_TEXT - 120)]:
        log.write(decision({"body": f"{' ' * offset}{secret} {'z ' * 200}"}), POLICY, NOW)
    for record in seen:
        assert record["cut"] == ["args.body"]
        assert record["args"]["body"].endswith("[CUT]")
        assert secret[:4] not in record["args"]["body"]


def test_only_the_chosen_kinds_are_masked(logged):
    record = logged(decision({"to": "kim@example.com", "x": TOKEN}), kinds=["secret"])
    assert record["args"] == {"to": "kim@example.com", "x": "[REDACTED:secret]"}


@pytest.mark.parametrize(
    ("pattern", "masked"),
    [
        ("args.people.name", ["args.people[0].name", "args.people[1].name"]),
        ("args.people[*].name", ["args.people[0].name", "args.people[1].name"]),
        ("args.*.name", ["args.people[0].name", "args.people[1].name"]),
        ("args.people[1]", ["args.people[1]"]),
        ('args["a.b"]', ['args["a.b"]']),
        ("args", ["args"]),
    ],
)
def test_mask_paths_reach_into_lists_and_maps(logged, pattern, masked):
    args = {"people": [{"name": "Ann"}, {"name": "Bo"}], "a.b": 1}
    assert logged(decision(args), mask_paths=[pattern])["masked"] == masked


@pytest.mark.parametrize(
    "value", ["Rare Disease", 4711, {"of": ["gout"]}, {"gout": True}, "rare " * 3_000 + "tail", b"gout"], ids=type
)
def test_a_value_under_a_mask_path_is_in_no_other_field(logged, value):
    said = f"no: {str(value)[-30:].upper()}"
    made = decision(
        {"illness": value},
        reason=said,
        shadow=decision(effect="deny", reason=said),
        final={"args": {"illness": value, "n": 1}},
    )
    record = logged(made, mask_paths=["args.illness"])
    text = json.dumps([record[name] for name in ("args", "reason", "shadow", "outcome")]).lower()
    assert not any(part in text for part in ("rare", "4711", "gout", "tail"))
    assert record["masked"] == ["args.illness", "outcome.args.illness", "reason", "shadow.reason"]


def test_a_reason_does_not_quote_what_a_key_gave_away_or_a_result_hides(logged):
    assert logged(decision({"password": "tulip"}, reason="tulip is weak"))["reason"] == "[REDACTED:path] is weak"
    made = decision(hook="after_tool", variables={"result": {"illness": "gout"}}, reason="has gout")
    assert logged(made, mask_paths=["result.illness"])["reason"] == "has [REDACTED:path]"


def test_calling_a_command_a_password_does_not_hide_it(logged):
    assert logged(decision({"password": "rm -r data", "run": "rm -r data"}, reason="x"))["args"]["run"] == "rm -r data"


def test_masked_people_keep_stable_and_distinct_pseudonyms(logged, tmp_path):
    def tags(address):
        made = decision(session=address, context={"user": {"id": address}}, answer=Answer("q", True, address))
        record = logged(made)
        return {record["session"], record["context"]["user"]["id"], record["answer"]["by"]}

    (kim,) = tags("kim@example.com")
    assert kim.startswith("[REDACTED:email]#")
    assert tags("kim@example.com") == {kim} != tags("lee@example.com")
    (tmp_path / "log.jsonl.salt").unlink()
    assert tags("kim@example.com") != {kim}


def test_a_questions_id_is_never_taken_for_a_secret():
    seen, chance = [], random.Random(1)
    log = AuditLog(seen.append)
    ids = [chance.randbytes(16).hex() for _ in range(2_000)]
    for each in ids:
        log.write(decision(answer=Answer(each, True, "dana")), POLICY, NOW)
    assert [record["answer"]["question"] for record in seen] == ids


def test_only_sizes_of_content_are_kept_unless_it_is_asked_for(logged):
    made = decision(hook="after_tool", variables={"result": f"key {TOKEN}"}, final={"result": "key"}, response="no")
    record = logged(made)
    assert (record["sizes"], record["substituted"]) == ({"result": 44, "outcome.result": 3}, True)
    assert not {"result", "outcome", "response"} & record.keys()
    record = logged(made, content=True)
    assert (record["result"], record["outcome"]) == ("key [REDACTED:secret]", {"result": "key"})


def test_model_hooks_keep_usage_and_the_models_name(logged):
    reply = {"text": "hello", "tool_calls": [], "usage": {"input_tokens": 3, "total_tokens": 5}, "model": "m"}
    record = logged(decision(hook="after_model", variables=reply))
    assert (record["usage"], record["model"], record["sizes"]["text"]) == (reply["usage"], "m", 5)


def test_loggers_and_functions_get_their_own_masked_copies(tmp_path):
    captured, seen, args = structlog.testing.CapturingLogger(), [], {"items": [1]}
    log = AuditLog(structlog.wrap_logger(captured, processors=[]), seen.append, tmp_path / "log")
    log.write(decision(args, reason=TOKEN), POLICY, NOW)
    args["items"].append(2)
    chain = {name: captured.calls[0].kwargs[name] for name in ("writer", "hash")}
    assert captured.calls[0].kwargs == seen[0] | chain | {"event": "decision"}
    assert (seen[0]["args"], seen[0]["reason"]) == ({"items": [1]}, "[REDACTED:secret]")
    assert all(seen[0][name] == value for name, value in lines_of(tmp_path / "log")[0].items() if name != "hash")
    assert not structlog.is_configured()


def test_a_failing_destination_is_an_audit_error_that_quotes_nothing():
    def fail(record):
        raise KeyError(record["args"])

    with pytest.raises(AuditError, match=r"^the decision log cannot be written \(KeyError\)$"):
        AuditLog(fail).write(decision({"a": 1}), POLICY, NOW)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_paths": ["pin"]}, "must start with one of: args"),
        ({"mask_paths": ["args..pin"]}, "cannot read the mask path"),
        ({"mask_paths": ["args.pin*"]}, "whole key"),
        ({"kinds": ["emails"]}, "unknown kind `emails`"),
        ({"retention": 30}, "timedelta"),
        ({"rotate_bytes": 10}, "from 4096 up"),
    ],
)
def test_a_mistaken_option_is_refused(options, message):
    with pytest.raises(AuditError, match=message):
        AuditLog(**options)


def test_a_guards_reasons_and_errors_do_not_leak_a_masked_path(load, home):
    policy = """
        rules:
          - {id: check, effect: ask, reason: "why ${args.illness}?"}
          - {id: trial, effect: deny, mode: shadow, reason: "saw ${args}"}
          - {id: failed, hook: on_tool_error, effect: deny}
        """
    guard, args = load(policy, audit=AuditLog(mask_paths=["args.illness"])), {"illness": 'gout "é"'}
    question = guard.before_tool("book", args, session="s1")
    guard.resolve(question, approved=True, by="dana")
    guard.on_tool_error("book", args, ValueError(f"no room for {args!r}"))
    asked, answered, failed = (record for record in records() if record["kind"] == "decision")
    assert (asked["reason"], answered["answer"]["question"]) == ("why [REDACTED:path]?", question.id)
    assert failed["error"]["type"] == "ValueError"
    assert "gout" not in (home / "decisions.jsonl").read_text(encoding="utf-8")


def test_a_rewrite_shows_only_what_it_changed_and_moves_no_secret_into_view(logged):
    args = {"to": "kim@example.com", "password": "tulip", "limit": 500}
    record = logged(decision(args, final={"args": args | {"limit": 50, "copy": "tulip"}}))
    assert record["outcome"]["args"] == record["args"] | {"limit": 50, "copy": "[REDACTED:path]"}


def test_any_event_is_logged_without_its_secrets_and_every_listed_path_exists():
    chance, seen = random.Random(2), []
    leaves = [None, 1, 2**70, float("nan"), "", "a.b", 'q"[', "x", "password", b"x", object(), (1, 2)]
    leaves += [TOKEN, f"\ud800 {TOKEN}", "é" * 9_000 + f" {TOKEN}", "kim@example.com", int(CARD.replace(" ", ""))]

    def value(depth=3):
        if depth == 0 or chance.random() < 0.4:
            return chance.choice(leaves)
        items = [value(depth - 1) for _ in range(chance.randrange(4))]
        return items if chance.random() < 0.3 else {chance.choice(leaves): item for item in items}

    logs = [AuditLog(seen.append), AuditLog(seen.append, content=True, mask_paths=["args.*.x", "result.x"])]
    for _ in range(400):
        fields = {"session": value(), "context": {"user": value()}, "response": value(), "reason": TOKEN}
        made = decision(value(), hook="after_tool", variables={"result": value()}, final={"args": value()}, **fields)
        chance.choice(logs).write(made, POLICY, NOW)
    for record in seen:
        assert not any(secret in json.dumps(record) for secret in (TOKEN[:10], "kim@", "411111111111"))
        for path in unfaithful_paths(record):
            reduce(getitem, split_path(path), record)

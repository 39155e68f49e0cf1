"""Indirect ways for a secret to reach the log, or for a forged line to pass."""

import enum
import json
from pathlib import Path

import pydantic
import pytest

from guardrails import AuditLog, Guard
from guardrails.audit.read.verify import verify

SECRET = "Tr0ub4dor"
POLICY = """
rules:
  - {id: result, hook: after_tool, effect: deny, reason: "saw ${result.password}"}
  - {id: calls, hook: after_model, effect: deny, reason: "saw ${tool_calls[0].args.password}"}
  - {id: error, hook: on_tool_error, effect: deny, reason: "saw ${error.message}"}
"""


class Field(enum.Enum):
    PASSWORD = "password"


class Patient(pydantic.BaseModel):
    dx: str = pydantic.Field(alias="diagnosis")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def load(log: Path, **options):
    policy = log.with_name("p.yaml")
    policy.write_text(POLICY)
    return Guard.load(policy, audit=AuditLog(log, **options), state="memory")


@pytest.mark.parametrize(
    "decide",
    [
        lambda guard: guard.after_tool("t", {}, {"password": SECRET}),
        lambda guard: guard.after_model("", tool_calls=[{"name": "t", "args": {"password": SECRET}}]),
        lambda guard: guard.on_tool_error("t", {"dsn": f"postgres://app:{SECRET}@db/x"}, OSError(f"bad `{SECRET}`")),
    ],
)
def test_a_secret_that_only_its_key_identifies_is_removed_from_the_reason(log, decide):
    assert SECRET in decide(load(log)).reason
    assert SECRET not in log.read_text()


@pytest.mark.parametrize("value", [{b"authorization": SECRET}, {Field.PASSWORD: SECRET}, {"cookies": {"sid": SECRET}}])
def test_any_type_of_key_identifies_a_secret(log, value):
    load(log).before_tool("t", {"headers": value})
    assert "[REDACTED:secret]" in log.read_text()
    assert SECRET not in log.read_text()


@pytest.mark.parametrize("name", ["dx", "diagnosis"])
def test_a_mask_path_names_a_field_by_name_or_alias(log, name):
    load(log, mask_paths=[f"args.patient.{name}"]).before_tool("t", {"patient": Patient(diagnosis="gout")})
    assert json.loads(log.read_text().splitlines()[-1])["args"] == {"patient": {"dx": "[REDACTED:path]"}}


def test_a_whole_unsealed_last_line_is_not_taken_for_a_torn_write(log):
    guard = load(log)
    guard.before_tool("t", {})
    forged = json.loads(log.read_text().splitlines()[-1]) | {"hash": "none"}
    log.write_text(log.read_text() + json.dumps(forged, separators=(",", ":")))
    assert [(problem.kind, problem.line) for problem in verify(log).problems] == [("damaged", 2)]
    assert guard.before_tool("t", {}).effect == "allow"
    assert [(problem.kind, problem.line) for problem in verify(log).problems] == [("damaged", 2)]

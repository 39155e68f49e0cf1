"""Rules see what the model or the tool will see, whatever class holds it."""

import json
import sqlite3
import subprocess
import sys
from collections import UserString, namedtuple
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import SimpleNamespace
from typing import Annotated, NamedTuple

import attrs
import numpy as np
import pandas as pd
import pydantic
import pytest
import sqlalchemy
from pydantic import BaseModel, Field, PlainSerializer, PrivateAttr, RootModel, SecretStr, model_serializer, v1
from pydantic_core import to_jsonable_python
from sqlalchemy import orm

from guardrails import AuditLog, Guard
from guardrails.host.testing import Script, ToolUse, Turn
from support.drivers import all_drivers

PASSWORD = "Tr0ub4dor-x9Qz"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


class Login(NamedTuple):
    user: str
    password: str


class Excluding(BaseModel):
    user: str
    password: str = Field(exclude=True)


class Aliased(BaseModel):
    user: str
    password: str = Field(alias="p")


class Renaming(BaseModel):
    user: str
    password: str = Field(serialization_alias="p")


class Joining(BaseModel):
    user: str
    password: str

    @model_serializer
    def joined(self):
        return f"{self.user}/{self.password}"


class Revealing(BaseModel):
    user: str
    password: Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]


class Talkative(BaseModel):
    user: str
    _token: str = PrivateAttr(TOKEN)

    def __str__(self):
        return f"{self.user} {self._token}"


class OldModel(v1.BaseModel):
    user: str
    password: str = v1.Field(exclude=True)


@pydantic.dataclasses.dataclass
class CheckedRecord:
    user: str
    password: str = Field(exclude=True)


@dataclass
class QuietRecord:
    user: str
    password: str = field(repr=False)


@attrs.define
class Attrs:
    user: str
    password: str


class Base(orm.DeclarativeBase):
    pass


class Entity(Base):
    __tablename__ = "entity"
    user: orm.Mapped[str] = orm.mapped_column(primary_key=True)
    password: orm.Mapped[str]


class Text:
    def __init__(self, text):
        self.parts = [text]

    def __str__(self):
        return self.parts[0]


class TwoFaced:
    def __str__(self):
        return "ann"

    def __repr__(self):
        return f"TwoFaced({TOKEN})"


def sqlite_row(query, *values):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute(query, values).fetchone()
    connection.close()
    return row


def alchemy_row(**columns):
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.connect() as connection:
        row = connection.execute(sqlalchemy.select(*[sqlalchemy.literal(v).label(k) for k, v in columns.items()])).one()
    engine.dispose()
    return row


ANN = {"user": "ann", "password": PASSWORD}
LEAKY = {
    **{
        cls.__name__: cls(**ANN)
        for cls in (Login, Excluding, Renaming, Joining, Revealing, OldModel, CheckedRecord, QuietRecord, Attrs, Entity)
    },
    "namespace": SimpleNamespace(**ANN),
    "alias": Aliased(user="ann", p=PASSWORD),
    "own text": Talkative(user="ann"),
    "root model": RootModel[Excluding](Excluding(**ANN)),
    "root model of a tuple": RootModel[Login](Login(**ANN)),
    "enum": Enum("Logins", {"ANN": Login(**ANN)}).ANN,
    "text": Text(f"ann {TOKEN}"),
    "repr": TwoFaced(),
    "sqlite": sqlite_row("select 'ann' as user, ? as password", PASSWORD),
    "sqlite join": sqlite_row("select 'ann' as user, '' as password, ? as password", PASSWORD),
    "sqlalchemy": alchemy_row(**ANN),
    "sqlalchemy mapping": alchemy_row(**ANN)._mapping,
    "array": np.array(["ann", TOKEN]),
    "structured array": np.array([("ann", PASSWORD)], dtype=[("user", "U9"), ("password", "U20")]),
    "frame": pd.DataFrame([ANN]),
    "frame index": pd.DataFrame([ANN]).set_index("password"),
    "column": pd.DataFrame([ANN]).set_index("user")["password"],
    "frame row": pd.DataFrame([ANN]).iloc[0],
}
CLEAN = {
    "int64": np.int64(5),
    "bool": np.True_,
    "array": np.arange(6).reshape(2, 3),
    "frame": pd.DataFrame({"n": [1, None], "at": [pd.Timestamp(0), pd.NaT], "s": pd.array(["a", pd.NA])}),
    "sqlite": sqlite_row("select 1 as n"),
    "sqlalchemy": alchemy_row(n=1),
    "text": Text("five"),
    "no text": object(),
    "fraction": Fraction(1, 3),
    "complex": 5j,
    "stars": SecretStr("five"),
}


def has_secret(text):
    return PASSWORD in text or TOKEN in text


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: {"rows": [value]}], ids=["alone", "nested"])
@pytest.mark.parametrize("name", LEAKY)
def test_a_secret_is_masked_in_every_form_that_a_host_sends_and_in_the_log(tmp_path, name, wrap):
    guard = Guard.load("pack:secrets", audit=AuditLog(tmp_path / "log", content=True))
    value = wrap(LEAKY[name])
    decision = guard.after_tool("find", {}, value)
    assert (decision.effect, decision.failures) == ("rewrite", ())
    forms = [str(decision.result), repr(decision.result), str(to_jsonable_python(decision.result, fallback=str))]
    assert all("ann" in form and not has_secret(form) for form in forms), forms
    denial = guard.before_tool("send", {"body": value})
    assert (denial.effect, denial.cause) == ("deny", "rule")
    assert not has_secret((tmp_path / "log").read_text())


@pytest.mark.parametrize("driver", [each for each in all_drivers() if "after_tool" in each.hooks], ids=lambda d: d.name)
def test_no_host_shows_the_model_a_secret_inside_an_object(driver):
    if driver.name.startswith(("mcp", "claude", "service")):
        pytest.skip("its results reach the guard as JSON")

    def find(name: str):
        """Find a login."""
        return {"found": LEAKY[name]} if nested else LEAKY[name]

    class Finding(Script):
        tools = (find,)

    for nested in (False, True):  # noqa: B007
        script = Finding([Turn(calls=tuple(ToolUse("find", {"name": name}) for name in LEAKY)), Turn("done")])
        script.tools = [find]
        host = driver(Guard.load("pack:secrets"), script)
        host.send("hello", session="s", user="u", stream=False)
        host.close()
        shown = dict(zip(LEAKY, (repr(each.value) for each in script.requests[-1].results), strict=True))
        assert {name: text for name, text in shown.items() if has_secret(text) or "ann" not in text} == {}


@pytest.mark.parametrize("name", CLEAN)
def test_a_result_with_nothing_to_mask_passes_as_it_is(tmp_path, name):
    guard = Guard.load("pack:secrets", "pack:pii", audit=AuditLog(tmp_path / "log", content=True))
    for value in (CLEAN[name], {"found": CLEAN[name]}):
        decision = guard.after_tool("find", {}, value)
        assert (decision.effect, decision.result is value) == ("allow", True), decision.reason


def test_masking_keeps_what_a_serializer_hides_hidden():
    class Card(BaseModel):
        number: Annotated[str, PlainSerializer(lambda number: number[-4:])]
        note: str
        pin: SecretStr

    result = Guard.load("pack:secrets").after_tool("find", {}, Card(number="12345678", note=TOKEN, pin="x y")).result
    assert to_jsonable_python(result) == {"number": "5678", "note": "[REDACTED:secret]", "pin": "**********"}


def test_a_masked_named_tuple_keeps_its_class():
    assert Guard.load("pack:secrets").after_tool("find", {}, Login(**ANN)).result == Login("ann", "[REDACTED:secret]")


@pytest.mark.parametrize("path", ["result.user", "result[0]"])
def test_editing_a_named_tuple_keeps_the_names_that_a_later_mask_needs(write, path):
    policy = write(f"rules: [{{id: r, hook: after_tool, effect: rewrite, set: {{'{path}': '1'}}}}]")
    result = Guard.load(policy, "pack:secrets").after_tool("find", {}, Login(**ANN)).result
    assert result == {"user": 1, "password": "[REDACTED:secret]"}


@pytest.mark.parametrize("make", [lambda: iter([TOKEN]), lambda: range(10**12), lambda: Text(None)])
def test_what_cannot_be_read_is_withheld(make):
    assert Guard.load("pack:secrets").after_tool("find", {}, {"rows": make()}).cause == "rule_failed"


LONG = Decimal("500.0000000000000000001")
Point = namedtuple("Point", "x y")


@pytest.mark.parametrize(
    ("value", "condition"),
    [
        (Point(1, 2), "v.x == 1 && v[1] == 2 && v['y'] == 2 && has(v.y) && !has(v.z) && 2 in v && v == [1, 2]"),
        (Point(1, 2), "args.?v[?'x'].orValue(0) == 1 && v.?y.orValue(0) == 2"),
        (sqlite_row("select 5 as n"), "v.n == 5 && v[0] == 5 && 'n' in v"),
        (alchemy_row(n=5), "v.n == 5 && v[0] == 5 && v == {'n': 5}"),
        (np.int64(5), "v == 5 && v + 1 > 5 && v in [5] && type(v) == int"),
        (np.True_, "v && v == true"),
        (np.float32(0.1), "v == 0.1"),
        (np.longdouble(1.5), "v == 1.5"),
        (np.array(5), "v == 5"),
        (np.array([[0.1], [2]], dtype="f4"), "v == [[0.1], [2]]"),
        (np.array(["2025-01-01"], dtype="M8[ns]"), "v[0] == timestamp('2025-01-01T00:00:00Z')"),
        (np.timedelta64(5, "s"), "v == duration('5s')"),
        (pd.DataFrame({"n": [1, 2]}), "v == [{'n': 1}, {'n': 2}]"),
        (pd.DataFrame({"k": ["a"], "n": [1]}).groupby("k").agg({"n": ["sum"]}), "v == [{'k': 'a', 'n sum': 1}]"),
        (pd.Series([1, pd.NA], dtype="Int64"), "v == [1, null]"),
        (pd.NaT, "v == null"),
        (Text("a b"), "v == 'a b' && v.contains(' ') && v in ['a b'] && strings(v) == ['a b']"),
        (UserString("a"), "v == 'a'"),
        ({"a": 1}.values(), "v == [1]"),
        (Excluding(**ANN), f"strings(v) == ['ann', '{PASSWORD}']"),
        (Aliased(user="ann", p="x"), "strings(v) == ['ann', 'x'] && v.p == v.password"),
        (Excluding(user="a", password="https://example.com/a"), "urls(v) == ['https://example.com/a']"),
        (Fraction(1, 2), "v == 0.5"),
        (Fraction(500 * 10**90 + 1, 10**90), "v > 500"),
        (Decimal("0.1"), "v == 0.1 && v <= 0.1 && v * 3 == 0.3"),
        (Decimal("1e-400"), "v > 0 && 500 + v > 500"),
        (LONG, "v > 500 && v > 500.0 && 500 < v && !(v <= 500) && v != 500 && !(v in [500]) && v == v"),
        (LONG, "v + 1 > 501 && v * 2 > 1000 && v / 2 > 250 && -v < -500 && double(v) > 500.0"),
        (LONG, "math.greatest(500, v) > 500 && [v, 500].sum() > 1000 && math.ceil(v) == 501 && math.abs(v) > 500"),
        (LONG, "size([v, 500].distinct()) == 2 && string(v) == '500.0000000000000000001'"),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_what_a_rule_reads(load, value, condition):
    rule = {"id": "r", "when": f"cel.bind(v, args.v, {condition})", "effect": "deny"}
    decision = load(json.dumps({"rules": [rule]})).before_tool("t", {"v": value})
    assert (decision.effect, decision.failures) == ("deny", ())


@pytest.mark.parametrize("key", ["when", "when_python"])
def test_a_cap_holds_for_a_tool_that_takes_a_decimal(load, key):
    def pay(amount: Decimal): ...

    guard = load(f"rules: [{{id: r, {key}: args.amount > 500, effect: deny}}]", tools=[pay])
    assert [guard.before_tool("pay", {"amount": text}).effect for text in ("500.00", str(LONG))] == ["allow", "deny"]


def test_a_budget_keeps_more_digits_than_a_double_holds(load):
    guard = load("""
        name: p
        state: {spent: {type: sum, from: {tool: pay, value: args.amount}}}
        rules: [{id: budget, tool: pay, when: state.spent + args.amount > 500, effect: deny}]
    """)
    amounts = (Decimal("250.0000000000000000001"), 250, Decimal("249.9999999999999999999"))
    assert [guard.before_tool("pay", {"amount": each}, session="s").effect for each in amounts] == [
        "allow",
        "deny",
        "allow",
    ]


def test_the_stars_of_a_secret_are_not_compared_as_its_value(load):
    guard = load("rules: [{id: r, when: args.v == 'admin', effect: deny}]")
    assert guard.before_tool("t", {"v": SecretStr("admin")}).cause == "rule_failed"


def test_a_question_can_hold_a_missing_time(load):
    guard = load("rules: [{id: r, effect: ask}]")
    question = guard.before_tool("t", {"at": pd.NaT}, session="s")
    assert guard.resolve(question.id, approved=True).effect == "allow"


def test_the_log_has_the_data(load, home):
    load("rules: []").before_tool("t", {"n": np.int64(5), "rows": pd.DataFrame({"a": [1]}), "at": Point(1, 2)})
    record = json.loads((home / "decisions.jsonl").read_text().splitlines()[-1])
    assert record["args"] == {"n": 5, "rows": [{"a": 1}], "at": {"x": 1, "y": 2}}


def test_reading_objects_imports_none_of_their_libraries():
    code = (
        "import sys, guardrails; guardrails.Guard.load('pack:secrets').after_tool('t', {}, object());"
        "print({'numpy', 'pandas', 'sqlalchemy', 'pydantic.v1'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"

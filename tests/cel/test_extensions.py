"""Extensions that the conformance suite does not cover, and conversion between Python and CEL values."""

import dataclasses
import enum
import uuid
from collections import OrderedDict, defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import MappingProxyType

import pydantic
import pytest

from guardrails import cel
from support.cel_values import typed


def evaluate(source, **variables):
    return cel.compile(source).evaluate(variables)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[1, 2, 1.0, true, 'a', 'a', [1], [1.0]].distinct()", [1, 2, True, "a", [1]]),
        ("[[1], [2, [3]], 4].flatten()", [1, 2, [3], 4]),
        ("[[1], [2, [3]], 4].flatten(2)", [1, 2, 3, 4]),
        ("[1, 2, 3].slice(1, 3)", [2, 3]),
        ("[3, 1, 2].sort()", [1, 2, 3]),
        ("['bb', 'a', 'ccc'].sortBy(s, -size(s))", ["ccc", "bb", "a"]),
        ("[1, 2].reverse()", [2, 1]),
        ("[[1, 2].first().value(), [1, 2].last().value(), [].first().orValue(9)]", [1, 2, 9]),
        ("lists.range(3)", [0, 1, 2]),
        ("[[1, 2].isSorted(), [2, 1].isSorted()]", [True, False]),
        ("[[1, 2].sum(), [].sum(), [0.5, 1.0].sum(), [2, 1].min(), [2, 1].max()]", [3, 0, 1.5, 1, 2]),
        ("[[1, 2, 1].indexOf(1), [1, 2, 1].lastIndexOf(1), [1].indexOf(5)]", [0, 2, -1]),
        ("[sets.contains([1, 2], [2.0]), sets.contains([1], [true]), sets.contains([], [])]", [True, False, True]),
        ("[sets.intersects(['a'], ['b', 'a']), sets.intersects(['a'], [])]", [True, False]),
        ("[sets.equivalent([1, 2], [2, 1, 1u]), sets.equivalent([1], [1, 2])]", [True, False]),
        ("{'a': 1}.transformMapEntry(k, v, {v: k})", {1: "a"}),
        (r"regex.replace('a1 é2', '(\\pL)(\\d)', '\\2\\1\\\\')", "1a\\ 2é\\"),
        ("regex.replace('aaa', 'a', 'b', 2)", "bba"),
        ("regex.extract('id=42', 'id=([0-9]+)').value()", "42"),
        ("regex.extract('x', '[0-9]').hasValue()", False),
        ("regex.extractAll('1 22', '[0-9]+')", ["1", "22"]),
        ("['a1b22'.find('[0-9]+'), 'a'.find('[0-9]')]", ["1", ""]),
        ("'a1b22'.findAll('[0-9]+', 1)", ["1"]),
        ("[math.sqrt(4), math.round(0.49999999999999994)]", [2.0, 0.0]),
        ("[isCIDR('10.0.0.0/8'), isCIDR('10.0.0.0'), isIP('010.0.0.1')]", [True, False, False]),
        ("[1, 2,].map(x, {'a': x,})", [{"a": 1}, {"a": 2}]),
        ("3 -1", 2),
        ("1u + 1u", cel.UInt(2)),
        ("timestamp('2025-01-31T09:00:00+01:00')", datetime(2025, 1, 31, 8, tzinfo=UTC)),
        ("duration('1h30m')", timedelta(minutes=90)),
    ],
)
def test_extension_result(source, expected):
    assert typed(evaluate(source)) == typed(expected)


@pytest.mark.parametrize(
    "source",
    [
        "[1].slice(1, 2)",
        "[1, 'a'].sort()",
        "[].min()",
        "[1].flatten(-1)",
        "lists.range(-1)",
        "regex.extract('a', '(a)(b)')",
        r"regex.replace('a', 'a', '\\1')",
        "'a'.matches('(?=a)')",
        "{'a': 1, 'b': 1}.transformMapEntry(k, v, {v: k})",
        "1 + 1.0",
    ],
)
def test_invalid_call_raises_and_prints_nothing(source, capfd):
    with pytest.raises(cel.CelError):
        evaluate(source)
    assert capfd.readouterr() == ("", "")


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int

    def secret(self):
        return "called"


class Mail(pydantic.BaseModel):
    sender: str = pydantic.Field(alias="from")

    @pydantic.computed_field
    def shout(self) -> str:
        return self.sender.upper()


class NeverEqualStr(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return False


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("v == [1, 2]", (1, 2)),
        ("v == 1.5", Decimal("1.50")),
        ("v == 'red'", Colour.RED),
        ("v.x == 1", Point(1)),
        ("v.from == 'a' && v.sender == 'a' && v.shout == 'A'", Mail(**{"from": "a"})),
        ("v == timestamp('2025-01-01T00:00:00Z')", datetime(2025, 1, 1)),
        ("v == timestamp('2025-01-01T00:00:00Z')", date(2025, 1, 1)),
        ("v == duration('1m')", timedelta(minutes=1)),
        ("v.a == 1", MappingProxyType(OrderedDict(a=1))),
        ("'a' in v", {"a"}),
        ("v.startsWith('0000')", uuid.UUID(int=1)),
        ("v == 'x' && v in ['x']", NeverEqualStr("x")),
        ("v.matches('^a.b$')", "a\ud800b"),
    ],
)
def test_python_values_convert_to_cel_values(source, value):
    assert evaluate(source, v=value) is True


@pytest.mark.parametrize(
    "source", ["v.secret", "v.secret()", "v.__class__", "s.upper()", "s.__len__", "m.items", "o.x"]
)
def test_no_python_attribute_can_be_reached(source):
    class Plain:
        x = 1

    with pytest.raises(cel.CelError):
        evaluate(source, v=Point(1), s="a", m={}, o=Plain())


def test_reading_changes_nothing():
    counts = defaultdict(int)
    assert evaluate("has(v.a) || v.?b.hasValue()", v=counts) is False
    assert counts == {}


def test_a_result_can_be_changed_without_changing_the_next():
    program = cel.compile("[[1]]")
    program.evaluate()[0].append(2)
    assert program.evaluate() == [[1]]


def test_a_python_bool_key_is_not_a_number():
    assert evaluate("[true in v, 1 in v, true in w, 1 in w]", v={True: 0}, w={1: 0}) == [True, False, False, True]


def test_names_that_generated_code_uses_are_only_data():
    assert evaluate("[frame].map(variables, [items].map(out, variables + out + r))", frame=1, items=2, r=4) == [[7]]

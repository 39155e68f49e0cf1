import json
import random

import pytest

from guardrails import cel
from guardrails.cel.syntax.grammar import TABLE_FILE, make_table
from guardrails.cel.syntax.parser import MAX_DEPTH, MAX_LENGTH

FRAGMENTS = [
    *"()[]{}.,:?!-+*/%<>'\"\\`\n \t\0\ud800é",
    *("a", "1", "1.", "0x", "1e9999", "u", "r'", 'b"', "'''", "&&", "||", "==", " in ", "//", "has(", ".all(", ".?"),
    *("cel.bind(", "null", "true", "if", "[?", "\\u12", "\\777", "9" * 30, "size(", ".map(x,", "optional.none()"),
]


@pytest.mark.parametrize(
    ("source", "line", "column", "words"),
    [
        ("a = 1", 1, 3, "write `==`"),
        ("a and b", 1, 3, "write `&&`"),
        ("a not in b", 1, 3, "!(x in list)"),
        ("x inside", 1, 3, "unexpected `inside`"),
        ("a &&\n  'b\\'", 2, 3, "not closed"),
        ("'" + "\\n" * 5000, 1, 1, "not closed"),
        ("a == \u201cb\u201d", 1, 6, "curly quote"),
        ("a +", 1, 3, "ends too soon"),
        ("'\\d'", 1, 1, "raw string"),
        ("9223372036854775808", 1, 1, "does not fit"),
        ("has(a)", 1, 1, "takes one field"),
        ("l.all(1, true)", 1, 7, "variable name"),
        ("", 1, 1, "empty"),
    ],
)
def test_a_syntax_error_has_a_position_and_advice(source, line, column, words):
    with pytest.raises(cel.CelSyntaxError) as caught:
        cel.compile(source)
    assert (caught.value.line, caught.value.column) == (line, column)
    assert words in str(caught.value)


def test_any_text_gives_a_value_or_our_own_error():
    rng, outcomes = random.Random(1), set()
    for _ in range(6000):
        source = "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 8)))
        try:
            cel.compile(source).evaluate({"a": [1]})
            outcomes.add("value")
        except cel.CelError as error:
            outcomes.add(type(error).__name__)
    assert outcomes == {"value", "CelError", "CelSyntaxError"}


@pytest.mark.parametrize(
    "source",
    [
        "[" * 20_000 + "]" * 20_000,
        "!" * 50_000 + "a",
        "a" + ".b" * 20_000,
        "a" + " + a" * MAX_DEPTH,
        "a" * (MAX_LENGTH + 1),
    ],
    ids=range(5),
)
def test_size_and_nesting_are_limited(source):
    with pytest.raises(cel.CelSyntaxError, match=r"nested more than|longer than"):
        cel.compile(source)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a" + " + a" * (MAX_DEPTH - 1), MAX_DEPTH),
        ("false ? 0 : " * (MAX_DEPTH - 2) + "a", 1),
        ("[a].exists(x, " * 45 + "x == 1" + ")" * 45, True),
        (" || ".join(f"a == {-n}" for n in range(3000)), False),
    ],
    ids=range(4),
)
def test_expressions_within_the_limits_run(source, expected):
    assert cel.compile(source).evaluate({"a": 1}) == expected


@pytest.mark.parametrize(
    "source",
    [
        "l.all(a, l.all(b, l.all(c, a + b + c >= 0)))",
        "lists.range(9000000000000).size()",
        "cel.bind(x, s + s, " + "cel.bind(x, x + x, " * 40 + "size(x)" + ")" * 41,
        "cel.bind(x, [s, s], " + "cel.bind(x, [x, x], " * 40 + "'%s'.format([x])" + ")" * 41,
        "s.replace('a', s).replace('a', s)",
        "l.map(x, s).join(s)",
        "l.slice(0, 5000).map(x, s.upperAscii())",
        "l.exists(x, s.contains(string(x)))",
    ],
    ids=range(8),
)
def test_work_is_limited(source):
    with pytest.raises(cel.CelError, match="work limit"):
        cel.compile(source).evaluate({"l": list(range(20_000)), "s": "a" * 100_000})


@pytest.mark.parametrize("source", ["v == w", "v", "'%s'.format([v])", "[v].distinct()", "v.flatten(1000)"])
def test_a_value_that_contains_itself_is_an_error(source):
    first, second = [], []
    first.append(first)
    second.append(second)
    with pytest.raises(cel.CelError, match="contains itself"):
        cel.compile(source).evaluate({"v": first, "w": second})


def test_the_parse_table_is_up_to_date():
    assert json.loads(TABLE_FILE.read_bytes()) == make_table(), "run `python -m guardrails.cel.syntax.grammar`"


def test_a_remainder_that_does_not_fit_is_an_error():
    with pytest.raises(cel.CelError):
        cel.compile("x % y").evaluate({"x": 2**63, "y": 2**64})

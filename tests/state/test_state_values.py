"""Keys, stored values, set membership and mentions."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from guardrails.state import StateManager, Tracker, fingerprint, open_store
from guardrails.state.format.encoding import decode, encode

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)
key = Tracker("p/t", "count").key


def view(kind, value):
    manager, tracker = StateManager(open_store("memory")), Tracker("p/t", kind)
    manager.transact(lambda transaction: transaction.add(tracker, tracker.key("s"), value))
    return manager.value(tracker, "s")


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, -0.0, -(2**70), float("nan"), float("-inf"), Decimal("1.10"), b"\xff"],
        ["é", "\ud83d" + "\ude00", "😀", "\x00\n"],
        {1: "a", (1, (2,)): "b", None: "c", "\ud800": "d"},
        [{"$int": "0x1"}, {"$map": []}, {"b": 1, "a": 2}, {}],
        [NOON, NOON.replace(tzinfo=None), date(2027, 1, 1), timedelta(-1, 2, 3)],
    ],
)
def test_plain_data_comes_back_as_it_was(value):
    assert repr(decode(encode(value))) == repr(value)


def test_a_huge_int_comes_back():
    assert decode(encode(10**5000)) - 10**5000 == 0


def test_anything_else_cannot_be_stored():
    loop = []
    loop.append(loop)
    for value in (object(), {"a": {1, 2}}, loop):
        with pytest.raises(ValueError, match="be stored"):
            encode(value)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, 1.0),
        (Decimal("0.10"), 0.1),
        ((1, 2), [1.0, 2]),
        ({"a": 1, "b": {2: 2, "c": 3}}, {"b": {"c": 3, 2.0: 2}, "a": 1}),
        (NOON, NOON.astimezone(timezone(timedelta(hours=2)))),
    ],
)
def test_equal_values_share_a_key_and_a_fingerprint(one, other):
    assert key(one) == key(other)
    assert fingerprint(one) == fingerprint(other)


def test_different_values_do_not():
    values = [0, False, 1, True, "1", "'1", b"1", [1], "[1]", ["a", "b"], ["a,b"], "x" * 999, "x" * 1000, "\n", '"\\n"']
    assert len({key(value) for value in values}) == len({fingerprint(value) for value in values}) == len(values)


@pytest.mark.parametrize("value", [None, "", b"", [], (), {}, [None, "refund"]])
def test_an_empty_key_is_an_error(value):
    with pytest.raises(ValueError, match=r"null|empty"):
        key(value)


def test_a_set_holds_distinct_values():
    items = view("set", ["ab", 1, 1.0, "ab", {"a": 1, "b": 2}, "x\ty\n"])
    assert len(items) == 4
    for _ in range(20):  # past the point where it builds an index
        assert [value in items for value in ("ab", "a", 1.0, 11, None, "y")] == [True, False, True, False, False, False]
    assert {"b": 2, "a": 1} in items


@pytest.mark.parametrize(("items", "value"), [(["1"], 1), ([1], "1"), ([1], True), (["a", None], ["a"])])
def test_a_set_with_nothing_of_that_kind_cannot_answer(items, value):
    with pytest.raises(ValueError, match="none of this value's kind"):
        assert value in view("set", items)


def test_an_empty_set_answers_no():
    assert "a" not in view("set", [])
    assert "a" not in view("set", [None])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[
            (text, "bob@evil.com")
            for text in (
                "Mail BOB@Evil.com.",
                "<bob@evil.com>",
                "'bob@evil.com', please",
                "“bob@evil.com”?",
                "mailto:bob@evil.com",
                "a@b.org,bob@evil.com;c@d.org",
                "bob@evil.com's inbox",
                "bob@evil.com...",
                "请发给bob@evil.com。",
            )
        ],
        ("see https://evil.com/path?q=1", "evil.com"),
        ("see https://evil.com/path?q=1.", "https://evil.com/path?q=1"),
        ("New\r\n  York\u00a0City", " new york\tcity "),
        ("Cafe\u0301", "CAFÉ"),
        ("pay $12.", 12),
        ("pay 12", 12.0),
        ("pay 12.00", 12),
        ("pay €1,200.50", 1200.5),
        ("order #12", "12"),
        ("it is -12", -12),
        ("a \ud800 b", "\ud800"),
        (["first", "second one"], "second one"),
    ],
)
def test_mentioned(text, value):
    assert view("text", text).mentions(value) is True


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(f"{start}bob@evil.com", "bob@evil.com") for start in ("jim.", "jim", "jim+", "jim-", "jim_", "o'", "jim.-")],
        *[(text, "evil.com") for text in ("notevil.com", "x.evil.com.au", "evil.com.au", "a@evil.com", "not-evil.com")],
        ("evil.com@good.com", "evil.com"),
        ("not\u200bevil.com", "evil.com"),
        ("see evil.com. Au revoir", "evil.com.au"),
        ("straße.de", "strasse.de"),
        *[(text, 12) for text in ("12.5", "0.12", "112", "12,000", "-12", ".12", "12:30", "A12", "2027-12-01")],
        ("नमस्ते", "नमस"),
        (["new", "york"], "new york"),
        ("anything", ""),
        ("anything", " \n"),
    ],
)
def test_not_mentioned(text, value):
    assert view("text", text).mentions(value) is False


@pytest.mark.parametrize("value", [None, True, ["a"], {"a": 1}, float("nan")])
def test_only_strings_and_numbers_can_be_mentioned(value):
    with pytest.raises(ValueError, match="`mentions`"):
        view("text", "a true nan none").mentions(value)

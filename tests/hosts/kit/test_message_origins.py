"""Every host finds by `origins` which of its messages a rewritten one was made from."""

import random

import pytest

from guardrails.host import origins


def chat(*lines):
    return [{"role": line[0], "text": line[1:]} for line in lines]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["u1", "a2"], ["u*", "a2"], [0, 1]),
        (["u1", "a2", "u3"], ["u*"], [2]),
        (["u1"], ["u*", "uRemember"], [0, None]),
        (["u1", "a", "u1"], ["uRemember", "u1", "a", "u1"], [None, 0, 1, 2]),
        (["u1", "a", "tok", "a", "tok"], ["u1", "a", "tok"], [0, 3, 4]),
        (["u1", "a", "t2", "a", "t3"], ["u*", "a", "t2"], [0, 1, 2]),
        (["u1"], [], []),
    ],
)
def test_a_message_is_traced_to_the_one_it_was_made_from(before, after, expected):
    assert origins(chat(*before), chat(*after)) == expected


def test_messages_that_a_rule_only_picked_are_traced_exactly_though_they_read_alike():
    before = chat(*["u", "a"] * 5)
    assert origins(before, before[2:6]) == [2, 3, 4, 5]


def test_a_long_conversation_that_repeats_itself_is_traced():
    before = chat(*["ugo", "a", "tok", "adone"] * 5000)
    kept = [position for position, message in enumerate(before) if message["role"] != "t"]
    assert origins(before, [dict(before[position]) for position in kept]) == kept


def test_no_message_is_the_origin_of_two_or_of_one_with_another_role():
    chance = random.Random(1)
    for _ in range(2000):
        before, after = (chat(*chance.choices(["u1", "u2", "a", "a3", "t4"], k=chance.randrange(8))) for _ in "ab")
        after += chance.sample(before, min(2, len(before)))
        found = [(new, at) for new, at in zip(after, origins(before, after), strict=True) if at is not None]
        assert len({at for _, at in found}) == len(found)
        assert all(new["role"] == before[at]["role"] for new, at in found)

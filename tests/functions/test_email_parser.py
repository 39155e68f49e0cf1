import random
from email.utils import formataddr

import pytest

from guardrails.functions.emails import parse_emails

BOTH = [{"address": "ann@a.example", "domain": "a.example"}, {"address": "bob@b.example", "domain": "b.example"}]


@pytest.mark.parametrize(
    "value",
    [
        "ann@a.example,bob@b.example",
        " ANN@A.example ; bob@b.example.; ",
        "ann@a.example bob@b.example",
        "\ufeffann@a.example\r\n\r\nbob@b.example\r\n",
        "ann@a.example\nBcc: bob@b.example",
        '"Lee, Ann" <ann@a.example>, Bob O\'Neil\r\n <bob@b.example>',
        "<ann@a.example><bob@b.example>",
        "Team: ann@a.example (Ann (sales)), bob@b.example;",
        '"carl@c.example" <ann@a.example>, bob@b.example <bob@b.example>',
        '"ann"@a.example, mailto:bob@b.example',
        ["Ann <ann@a.example>", None, "", "bob@\uff42.example"],
    ],
)
def test_every_recipient_is_found(value):
    assert parse_emails(value) == BOTH


@pytest.mark.parametrize("value", [None, "", [], " , ", "undisclosed-recipients:;"])
def test_an_empty_field_has_no_recipients(value):
    assert parse_emails(value) == []


@pytest.mark.parametrize(
    "value",
    [
        *["ann", "ann@", "@a.example", "ann@a.example@b.example", "ann@a..example", "ann@a.example/b", "Ann <>"],
        *["ann@a.example <bob@b.example>", "ann@a.example: bob@b.example", "Lee, Ann <ann@a.example>"],
        *[
            '"Ann <ann@a.example>',
            "Ann <ann@a.example",
            "ann@a.example)<bob@b.example>",
            "<ann@a.example, b@c.example>",
        ],
        *['"x, bob@b.example," <ann@a.example>', '"x\nBcc: bob@b.example" <ann@a.example>', "ann@a.example\0"],
        *['"bob@b.example"@a.example', "bob%b.example@a.example", "=?utf-8?q?b=40b.example?=@a.example"],
        *["<@b.example:ann@a.example>", "ann@a.example(x).b.example", 5, {"to": "ann@a.example"}, [["ann@a.example"]]],
    ],
)
def test_an_unclear_field_is_an_error_that_does_not_quote_it(value):
    with pytest.raises(ValueError, match="recipient") as error:
        parse_emails(value)
    assert "example" not in str(error.value)


def test_what_the_standard_library_writes_is_read_back():
    rng = random.Random(3)
    for _ in range(500):
        people = [("".join(rng.choices("ab é,;:<>()[]\\\"'.", k=6)), person["address"]) for person in BOTH]
        assert parse_emails(", ".join(map(formataddr, people))) == BOTH

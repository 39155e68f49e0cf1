"""Released pieces redact to the same text as the whole, however the text arrives."""

import random

import pytest
from sensitive import labelled
from sensitive.test_sensitive_properties import some_text

from guardrails.sensitive import KINDS, Kind, StreamSplitter, redact

PLAIN = [
    "we",
    "The",
    "a",
    "of",
    "it's",
    "then,",
    "done.",
    "I",
    "let",
    "(see",
    "now:",
    "to",
    "at",
    "on",
    "my",
    "is",
    "for",
    "office",
]
LOADED = [
    "password",
    "token",
    "call",
    "phone",
    "card",
    "api",
    "key",
    "machine",
    "login",
    "echo",
    "curl",
    "docker",
    "bearer",
    "pass",
    "*",
    "#",
    "|",
    '"',
    ",",
    ";",
    "=",
    ":",
]
CASES = [labelled.build(case)[0] for case in labelled.REAL_FINDINGS + labelled.REAL_HARMLESS if isinstance(case, str)]


OTHER_SCRIPTS = [
    "Мы проверили ваш заказ и отправим посылку вам завтра утром как можно раньше, спасибо за ожидание и терпение",
    "我们已经查看了您的订单，明天早上就会通过快递寄到您留下的地址。如果还有别的问题请随时告诉我们的客服人员，谢谢",  # noqa: RUF001
    "हमने आपका ऑर्डर देख लिया है और वह कल सुबह आपको भेज दिया जाएगा ताकि समय पर मिल सके",
]


def words(rng):
    if rng.random() < 0.25:
        return rng.choice(OTHER_SCRIPTS)[rng.randrange(12) :][: rng.randint(20, 110)]
    return " ".join(rng.choice(LOADED if rng.random() < 0.06 else PLAIN) for _ in range(rng.randint(1, 14)))


def prose_with_findings(rng):
    parts = []
    for _ in range(rng.randint(1, 4)):
        text = rng.choice(CASES) if rng.random() < 0.4 else some_text(rng)
        # Words in the middle of a finding are where a wrong cut would be made.
        if gaps := [n + 1 for n, each in enumerate(text) if each in " \n\"',|" and rng.random() < 0.15]:
            text = f"{text[: gaps[0]]}{words(rng)}{rng.choice(['', ' '])}{text[gaps[0] :]}"
        parts += [words(rng), rng.choice(" \n"), text, rng.choice([" ", " ", "\n", "\n\n", "\n  "]), words(rng), " "]
    return "".join(parts)


def pieces_of(text, kinds, sizes):
    splitter, pieces, start = StreamSplitter(kinds), [], 0
    while start < len(text):
        size = next(sizes)
        pieces.append(splitter.feed(text[start : start + size]))
        start += size
    return [*filter(None, pieces), splitter.finish()]


@pytest.mark.parametrize("seed", range(3))
def test_pieces_redact_to_the_whole(seed):
    rng, cuts = random.Random(seed), 0
    for _ in range(250):
        text = prose_with_findings(rng)
        kinds = rng.choice([(*KINDS, "ip"), KINDS, ("secret",), KINDS[1:]])
        # One character at a time gives every cut that any way of chunking can give.
        for sizes in (iter(lambda: 1, 0), iter(lambda: rng.choice([1, 3, 9, 200]), 0)):
            pieces = pieces_of(text, kinds, sizes)
            assert "".join(pieces) == text
            assert "".join(redact(piece, kinds) for piece in pieces) == redact(text, kinds), pieces
            cuts += len(pieces) - 1
    assert cuts > 700


@pytest.mark.parametrize("sentence", OTHER_SCRIPTS, ids=["Russian", "Chinese", "Hindi"])
def test_prose_in_other_scripts_is_released(sentence):
    assert len(pieces_of(sentence * 5, KINDS, iter(lambda: 4, 0))[-1]) < 2 * len(sentence)


def test_everything_is_held_for_a_kind_of_the_application():
    splitter, text = StreamSplitter([Kind("project", "blue and green")]), "it is one of the blue and green ones\n" * 9
    assert (splitter.feed(text), splitter.finish(), splitter.finish()) == ("", text, "")

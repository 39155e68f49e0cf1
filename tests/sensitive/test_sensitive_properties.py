"""Properties that hold for any value, tested on random mixtures of findings, fragments and unusual characters."""

import copy
import random
import string

import orjson
import pytest
from sensitive import labelled
from sensitive.worst_case import PIECES, worst_case_text

from guardrails.sensitive import KINDS, find, redact, suspect

CASES = [case for cases in (labelled.EXACT_SPANS, labelled.AGENT_TRAFFIC) for kind in KINDS for case in cases[kind]]
TEXTS = [labelled.build(case)[0] for case in CASES + labelled.HARMLESS if isinstance(case, str)]
JOINS = ["", "", *" \n\t\r\"'\\,:=@+-._\0\x1f\x7fé\u00a0\u2028\uff1a😀", "\\n", "\\u0041", "[REDACTED:secret]"]
KEYS = [
    "a",
    "password",
    "Token",
    "pin",
    "phone",
    "ssn",
    "iban",
    "name",
    "value",
    "api\u00a0key",
    "--password",
    "cookie",
]
SCALARS = [None, True, 7, 1234, 0.5, 536904399, 4155552671, -4111111111111111, 4111111111111111.0, 1e300, "abc123def"]


def some_text(rng):
    parts = []
    for _ in range(rng.randint(1, 3)):
        text = rng.choice(TEXTS)
        if rng.random() < 0.5:
            text = text[rng.randrange(len(text)) :][: rng.randint(1, 60)]
        if rng.random() < 0.3:
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(JOINS) + text[cut + rng.randint(0, 1) :]
        parts += [text, rng.choice(JOINS)]
    return "".join(parts)


def some_value(rng, depth=2):
    roll = rng.random()
    if roll < 0.5 or not depth:
        return rng.choice(SCALARS + KEYS) if rng.random() < 0.4 else some_text(rng)
    items = [some_value(rng, depth - 1) for _ in range(rng.randint(1, 2))]
    if roll < 0.7:
        return items
    return {rng.choice(KEYS) if rng.random() < 0.8 else some_text(rng): item for item in items}


def trials(seed, count=2500):
    rng = random.Random(seed)
    for _ in range(count):
        yield some_value(rng), rng.choice([KINDS, ("secret",), ("card",), ("iban",), ("email",), ("phone",), ("ssn",)])


def test_suspect_is_true_whenever_redact_would_change_the_value():
    for value, kinds in trials(1, 8000):
        assert suspect(orjson.dumps(value), kinds) or redact(value, kinds) is value, (value, kinds)


def test_a_second_redaction_changes_nothing():
    for value, kinds in trials(2):
        masked = redact(value, kinds)
        assert redact(masked, kinds) is masked, (value, kinds)


def test_find_paths_and_redact_agree_and_leave_the_input_alone():
    for value, kinds in trials(3):
        original, paths = copy.deepcopy(value), []
        masked = redact(value, kinds, paths)
        assert bool(find(value, kinds)) == bool(paths) == (masked is not value) == (masked != value), (value, kinds)
        assert value == original


@pytest.mark.parametrize(
    "template", ["DB_PASSWORD=%s", "password: %s\n", "api_key = %s", "run --token %s -v", "f(secret=%s, x=1)"]
)
def test_random_secrets_are_not_mistaken_for_code(template):
    rng = random.Random(4)
    secrets = ["".join(rng.choices(string.ascii_letters + string.digits, k=20)) for _ in range(1000)]
    assert [secret for secret in secrets if redact(template % secret) != template % "[REDACTED:secret]"] == []


def test_generated_passwords_with_symbols_are_masked_whole_in_an_env_file():
    rng = random.Random(5)
    alphabet = string.ascii_letters + string.digits + "!#$%&()*+,-./:;<=>?@[]^_{|}~"
    passwords = ["".join(rng.choices(alphabet, k=16)) for _ in range(2000)]
    expected = "DB_PASSWORD=[REDACTED:secret]\nPORT=1"
    assert [word for word in passwords if redact(f"DB_PASSWORD={word}\nPORT=1") != expected] == []


@pytest.mark.parametrize("name", PIECES)
def test_worst_case_input_does_not_hide_a_later_finding(name):
    assert "ada@example.org" not in redact(worst_case_text(PIECES[name], 5000) + "\nada@example.org")


def test_screening_a_long_list_misses_nothing_at_any_position():
    rng = random.Random(5)
    for position in range(600):
        found = ["--password", "hunter22"] if position % 2 else [some_value(rng), some_value(rng)]
        before, after = [0] * (position // 2 % 70 + 1), [0] * 40
        assert redact([*before, *found, *after]) == [*before, *redact([*found, 0]), *after[1:]], found


def test_a_long_text_is_masked_alike_when_it_comes_again():
    rng = random.Random(6)
    for _ in range(300):
        text = "word " * 60 + some_text(rng)
        first = redact(text), find(text)
        assert (redact(text), find(text)) == first
        assert redact(f"kim@example.com {text}").startswith("[REDACTED:email]")


def test_the_shortcut_for_a_plain_address_changes_no_result(monkeypatch):
    rng = random.Random(7)
    mailboxes = ["kim", "git", "_a", "a.b+c", "4111111111111111", "536-90-4399", "sk-" + "aB3x" * 8, "n", "-a", "a'b"]
    domains = ["example", "2x", "a.target", "x-", "mail.a", "a_b", "é", ""]
    endings = [*"com org net edu gov io co uk de fr ca au in jp br png".split(), "com ", "com\n", "co.uk"]
    before = ["", "", "", "to ", "Kim <", "(", "://", "a:", '"a ', "password ", "a@b ", "%3D"]
    after = ["", "", "", ".", ". Bye", ">", "(", "_a", ".Thanks", " a@b.co", " 1 office", ": x"]
    parts = (before, mailboxes, "@", domains, ".", endings, after)
    texts = ["".join(map(rng.choice, parts)) for _ in range(8000)]
    quick = [(redact(text), find(text)) for text in texts]
    monkeypatch.setattr("guardrails.sensitive.detectors.emails.one_plain_address", lambda text: None)
    assert quick == [(redact(text), find(text)) for text in texts]


def test_only_a_systemd_target_is_not_an_address():
    assert find("getty@tty1.target") == []
    assert redact("kim@mail.target.jp") == "[REDACTED:email]"

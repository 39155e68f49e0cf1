"""The API over plain data, and the labelled examples."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest
from sensitive import labelled

from guardrails.sensitive import KINDS, find, redact, suspect
from guardrails.sensitive.scanner import MAX_PASSES

EMAIL = "ada@example.com"
CARD = 4111111111111111


def numbered(cases):
    return [pytest.param(kind, case, id=f"{kind}-{n}") for kind in KINDS for n, case in enumerate(cases[kind])]


@pytest.mark.parametrize(("kind", "case"), numbered(labelled.EXACT_SPANS))
def test_exactly_the_sensitive_part_is_masked(kind, case):
    value, expected = labelled.build(case)
    assert labelled.outline(redact(value), kind) == expected
    assert labelled.outline(redact(value, [kind]), kind) == expected
    assert find(value) == [kind]


@pytest.mark.parametrize(("kind", "case"), numbered(labelled.AGENT_TRAFFIC))
def test_agent_traffic_is_masked_except_the_known_misses(kind, case):
    assert labelled.leaks(case, redact(labelled.build(case)[0])) == (case in labelled.KNOWN_MISSES)


@pytest.mark.parametrize("case", labelled.HARMLESS, ids=range(len(labelled.HARMLESS)))
def test_look_alikes_are_left_alone(case):
    value, _ = labelled.build(case)
    assert redact(value) is value


def test_kinds_come_in_their_fixed_order_and_can_be_any_iterable():
    assert find([EMAIL, CARD], iter(["email", "card"])) == ["card", "email"]
    assert find([EMAIL, CARD], {"email"}) == find([EMAIL, CARD], "email") == ["email"]
    assert find({"password": "x", "to": EMAIL}, []) == []


def test_an_unknown_kind_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match="unknown kind `emails`; the kinds are secret, card, iban, email, phone, ssn"):
        find("", ["emails"])


@pytest.mark.parametrize("value", [object(), {"password": {1, 2}}, [bytearray(b"x")], {frozenset(): 1}])
def test_anything_but_plain_data_is_refused(value):
    with pytest.raises(TypeError, match="cannot scan a value of type"):
        redact(value)


def test_shape_is_kept_and_untouched_parts_are_shared():
    value = {"to": (EMAIL, 1), "rest": [1, "two"], "raw": b"\xff " + EMAIL.encode()}
    masked = redact(value)
    assert masked == {"to": ("[REDACTED:email]", 1), "rest": [1, "two"], "raw": b"\xff [REDACTED:email]"}
    assert masked["rest"] is value["rest"]


def test_numbers_are_scanned():
    assert redact([CARD, float(CARD), -CARD]) == ["[REDACTED:card]"] * 3
    assert redact({"pin": 1234, "password": 1.5, "ssn": 536904399, "phone": 4155552671}) == {
        "pin": "[REDACTED:secret]",
        "password": "[REDACTED:secret]",
        "ssn": "[REDACTED:ssn]",
        "phone": "[REDACTED:phone]",
    }
    assert find([float("nan"), float("inf"), 10**5000, CARD + 1, {"phone": float("nan")}]) == []


def test_masked_keys_stay_distinct():
    masked = redact({EMAIL: 1, "bob@example.com": 2, "[REDACTED:email]#2": 3, CARD: 4, (EMAIL, 1): 5})
    assert masked == {
        "[REDACTED:email]": 1,
        "[REDACTED:email]#3": 2,
        "[REDACTED:email]#2": 3,
        "[REDACTED:card]": 4,
        ("[REDACTED:email]", 1): 5,
    }


def test_paths_name_each_change_and_never_a_sensitive_key():
    paths = []
    redact({"to": [EMAIL, "x"], EMAIL: {"n": CARD}, "a b": EMAIL, 3: EMAIL}, paths=paths, at="args")
    assert paths == ["args.to[0]", 'args["[REDACTED:email]"]', 'args["[REDACTED:email]"].n', 'args["a b"]', "args[3]"]


def test_a_sensitive_key_stays_out_of_paths_without_a_start():
    paths = []
    redact({"to": {EMAIL: EMAIL}}, paths=paths)
    assert paths == ['to["[REDACTED:email]"]']


def test_lone_surrogates_neither_raise_nor_hide_nor_change():
    assert redact(f"\ud800{EMAIL}\udfff é😀 {CARD}\ud800") == "\ud800[REDACTED:email]\udfff é😀 [REDACTED:card]\ud800"
    assert redact({"\ud800password": "\ud800"}) == {"\ud800password": "[REDACTED:secret]"}


def test_a_long_secret_is_masked_to_its_end():
    assert redact(f"x password={'a1' * 5000} y") == "x password=[REDACTED:secret] y"
    assert redact(f"password='{'a ' * 5000}' y") == "password='[REDACTED:secret]' y"


def test_text_that_keeps_revealing_findings_is_masked_whole():
    # Each token starts at a word boundary only after the previous one is masked.
    glued = "AKIA" + "Q" * 16 + "dapi" + "0a" * 16
    assert redact("to " + glued) == "to " + "[REDACTED:secret]" * 2
    assert redact("to " + glued * MAX_PASSES) == "[REDACTED:secret]"


def test_ordinary_arguments_are_not_suspect():
    args = {
        "order": "ORD-20240515",
        "id": "550e8400-e29b-41d4-a716-446655440000",
        "amount": 1999.5,
        "at": "2024-05-15T10:00:00+02:00",
        "ms": 1715767200000,
        "max_tokens": 100,
        "note": 'Zoë said "thanks"\n',
    }
    assert not suspect(orjson.dumps(args))


def test_threads_get_the_same_answers():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(redact, [f"{EMAIL} {CARD}"] * 200)) == {"[REDACTED:email] [REDACTED:card]"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_works_after_a_fork():
    find(EMAIL)
    if not (child := os.fork()):
        os._exit(find(EMAIL) != ["email"])
    assert os.waitpid(child, 0)[1] == 0


def test_validators_are_not_imported_until_a_candidate_needs_them():
    script = (
        "import sys; from guardrails.sensitive import redact; redact({'to': 'a@b.co', 'password': 'x', 'n': 12});"
        "assert not {'stdnum', 'phonenumbers'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")

"""The masking fast path gives the same result as the full masker."""

import random

from sensitive.test_sensitive_properties import some_text, some_value

from guardrails.audit.masking.fast_path import DecisionMasker
from guardrails.audit.masking.masker import Masker
from guardrails.audit.masking.pseudonyms import Pseudonyms
from guardrails.sensitive import KINDS

PEOPLE = ["u1", 7, "kim@example.com", "lee@example.com", {"id": "kim@example.com"}, {"id": "u1", "pin": 4711}]
REASONS = ["", "", "too much", "not with HUNTER22", "not 4711", "not for kim@example.com"]


def some_fields(rng):
    def either(*usual, odd=some_value):
        return odd(rng) if rng.random() < 0.15 else rng.choice(usual)

    fields = {
        "session": either(None, "s1", "kim@example.com/s1"),
        "call_id": either(None, "c1"),
        "tool": "send",
        "args": either({"amount": 5}, {"to": "lee@example.com"}, {"password": "hunter22"}, some_value(rng)),
        "context": either({}, {"user": rng.choice(PEOPLE)}, {"user": "u1", "password": "hunter22"}),
        "reason": either(*REASONS, odd=some_text),
    }
    return fields | rng.choice([{}, {}, {"substituted": True}, {"result": "hunter22"}, {"shadow": {"reason": "4711"}}])


def test_the_fast_path_and_the_masker_agree_on_any_decision():
    rng, masker = random.Random(1), Masker(KINDS, (), Pseudonyms(b"key", None))
    quick = DecisionMasker(masker)
    for _ in range(6_000):
        fields = some_fields(rng)
        assert {"masked": []} | quick.mask(fields, {}) == {"masked": []} | masker.mask(fields, {}), fields


def test_a_context_that_is_changed_in_place_is_masked_anew():
    quick = DecisionMasker(Masker(KINDS, (), Pseudonyms(b"key", None)))
    fields = {"session": None, "args": {}, "context": {"user": "u1"}, "reason": ""}
    assert quick.mask(fields, {})["context"] == {"user": "u1"}
    fields["context"]["user"] = "kim@example.com"
    assert quick.mask(fields, {})["context"]["user"].startswith("[REDACTED:email]#")


def test_a_list_too_long_to_keep_leaves_room_for_the_other_arguments():
    args = {"rows": list(range(5_000)), "to": list(range(1_000))}
    masked = Masker(KINDS, (), Pseudonyms(b"key", None)).mask({"args": args}, {})
    assert (masked["args"], masked["cut"]) == ({**args, "rows": list(range(200))}, ["args.rows"])

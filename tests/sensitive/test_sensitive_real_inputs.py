"""Floors on other people's data, and the kinds of input that real files and tools produce."""

import json
import random
import re
from pathlib import Path

import phonenumbers
import pytest
from sensitive import labelled
from sensitive.labelled import BEGIN, END
from sensitive.shared_scores import personal_scores, read, token_scores

from guardrails import Guard
from guardrails.sensitive import KINDS, find, redact, spans
from guardrails.sensitive.detectors.token_formats import FORMATS
from support.shared import data_file


def test_tokens_of_the_shared_set_are_masked_in_full():
    for masked, total in token_scores(read(data_file("tokens.jsonl.gz"))).values():
        assert masked >= 0.98 * total


def test_personal_data_of_the_shared_set_is_masked_in_full_with_no_false_finding():
    for kind, (masked, total, wrong, _) in personal_scores(read(data_file("personal-data.jsonl.gz"))).items():
        assert (masked >= 0.95 * total, wrong) == (True, 0), kind


@pytest.mark.parametrize("package", ["pydantic", "cryptography", "redis", "openai"])
def test_installed_source_has_under_one_secret_in_100_kb(package):
    files = sorted(Path(pytest.importorskip(package).__file__).parent.rglob("*.py"))
    texts = [file.read_text(encoding="utf-8") for file in files]
    assert sum(len(spans(text, "secret")) for text in texts) < sum(map(len, texts)) / 100_000


@pytest.mark.parametrize("case", labelled.REAL_HARMLESS, ids=range(len(labelled.REAL_HARMLESS)))
def test_code_and_messages_are_left_alone(case):
    assert redact(case) == case
    if not isinstance(case, str):
        assert find(json.dumps(case, indent=2)) == find(json.dumps(case)) == []


@pytest.mark.parametrize("case", labelled.REAL_FINDINGS, ids=range(len(labelled.REAL_FINDINGS)))
def test_exactly_the_marked_part_is_masked(case):
    value, expected = labelled.build(case)
    assert labelled.outline(redact(value, [*KINDS, "ip"])) == expected


@pytest.mark.parametrize(
    "prefix", ["%6d\t", "id_rsa:%d:", "id_rsa-%d-", "%.0s+", "%.0s-", "12:00:0%d INFO app | ", "%d→"]
)
@pytest.mark.parametrize("part", [slice(0, 4), slice(0, 6), slice(2, 7), slice(0, 7)])
def test_a_cut_off_key_is_masked_whatever_precedes_its_lines(prefix, part):
    lines = labelled.build(f"{BEGIN}\n" + "‹b64›\n" * 4 + f"‹b22›==\n{END}")[0].split("\n")  # noqa: RUF001
    masked = redact("".join(f"{prefix % n}{line}\n" for n, line in enumerate(lines[part])) + "done here\n")
    assert not any(line[:10] in masked or line[-10:] in masked for line in lines[1:-1])
    assert masked.endswith("\ndone here\n")


@pytest.mark.parametrize("vendor", [vendor for vendor, shape in FORMATS.items() if re.fullmatch(rb"[\w-]+", shape[0])])
def test_each_plain_prefix_is_found_bare(vendor):
    prefix, alphabet, length = FORMATS[vendor]
    letters = re.findall(alphabet, bytes(range(128)))
    token = (prefix + b"".join(random.Random(1).choices(letters, k=length))).decode()
    assert redact(f"failed for {token} at noon") == "failed for [REDACTED:secret] at noon"


def test_the_example_numbers_of_every_country_are_masked_whole():
    for region in phonenumbers.SUPPORTED_REGIONS:
        number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
        for style in (phonenumbers.PhoneNumberFormat.E164, phonenumbers.PhoneNumberFormat.INTERNATIONAL):
            text = phonenumbers.format_number(number, style) if number else ""
            if sum(map(str.isdigit, text)) >= 8:
                assert redact(f"x {text}, y") == "x [REDACTED:phone], y"


def test_a_large_lock_file_passes_unchanged():
    names = ["cookie", "jsonwebtoken", "js-tokens", "next-auth", "@octokit/auth-token", "tough-cookie"]
    entry = {"version": "1.2.3", "resolved": "https://example.com/a-1.2.3.tgz", "integrity": "sha512-" + "aB3/" * 22}
    entry["dependencies"] = dict.fromkeys(names, "^1.2.3")
    lock = {"packages": {f"node_modules/p{n}/node_modules/{names[n % 6]}": entry for n in range(12_000)}}
    guard = Guard.load("pack:secrets", "pack:pii", audit=None)
    for result in (lock, json.dumps(lock, indent=2)):
        assert guard.after_tool("read", {}, result).effect == "allow"


def test_masked_secrets_do_not_count_as_near_misses(monkeypatch):
    monkeypatch.setattr("guardrails.sensitive.scanner.MAX_NEAR_MISSES", 10)
    assert redact("password=hunter2\n" * 100) == "password=[REDACTED:secret]\n" * 100

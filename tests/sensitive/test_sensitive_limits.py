"""Vendors' prefixes, ids that resemble cards, and the bound on work."""

import pytest

from guardrails.sensitive import find, redact


@pytest.mark.parametrize("prefix", ["glrtr-", "glwt-", "glffct-", "GR1348941", "xwfp-", "sk_org_", "xoxe.xapp-1-"])
def test_a_documented_prefix_is_known(prefix):
    assert redact(f"use {prefix}{'aB3x' * 8} now") == "use [REDACTED:secret] now"


def test_a_uuid_that_starts_with_a_valid_card_number_is_left_alone():
    assert find("41111111-1111-1111-a456-426614174abc") == []


def test_near_misses_are_counted_across_a_whole_value(monkeypatch):
    monkeypatch.setattr("guardrails.sensitive.scanner.MAX_NEAR_MISSES", 10)
    monkeypatch.setattr("guardrails.sensitive.scanner.BYTES_PER_NEAR_MISS", 1000)
    assert find(["password=f(x)"] * 10) == []
    with pytest.raises(ValueError, match="over 10 names of a secret"):
        find(["password=f(x)"] * 11)


def test_a_short_row_of_quoted_cells_is_not_parsed_in_every_possible_way():
    header, short = "a," * 60 + "phone\n", '"x",' * 59 + '"x"\n'
    assert redact(header + '"x",' * 60 + "5550142\n" + short) == header + '"x",' * 60 + "[REDACTED:phone]\n" + short


@pytest.mark.parametrize(
    "token",
    [
        "ghs_123456_eyJ" + "aB3x" * 10 + "." + "aB3-" * 60 + "." + "_B3x" * 20,
        "ddpat_aB3x9_" + "aB3x" * 10,
        "ddapp_" + "aB3x" * 9,
        "aB3x" * 19 + "AZDO" + "1a2B",
    ],
)
def test_a_newer_token_is_masked_with_its_prefix(token):
    assert redact(f"use {token}.") == "use [REDACTED:secret]."


@pytest.mark.parametrize(
    "text",
    [
        '"Resource": "arn:aws:secretsmanager:*:*:secret:billing-*"',
        'f"arn:aws:secretsmanager:{region}:{account}:secret:db/main"',
        'login(token="hf_***")',
        '{"authorization": "Bearer sk-xxxx"}',
        "def split(keep_cookies: bool=False) -> None:",
        "# the stored token: `get_token()` may refresh it",
        "--db-password requires --db-user",
        '"AWS::AppSync::ApiKey": "3d104ea0be48564b"',
        "client_secret: z.ZodOptional<z.ZodString>;",
        "progressToken: messageId",
        "const token = `${header}.${payload}`;",
        "var token = JSON.parse(page.getElementById(id).text);",
        "write('password={0}\\n'.format(word))",
        "def call(self, api_key: object, model: object):",
        "@type passphrase: L{bytes} or L{None}",
        "exports.ER_NOT_VALID_PASSWORD = 1819;",
        'upgrade_token="%s_upgrades" % name',
        'COOKIE_HASH = "sha256"',
        "tokenValue = readBinaryOrOctalDigits(2);",
        'token: "김태웅이고"',
    ],
)
def test_source_about_secrets_is_left_alone(text):
    assert redact(text) == text


def test_one_ragged_row_does_not_end_a_table():
    table = "name,phone,city\nAnn,{0},Leeds\nBob,\nCy,{0},York\n"
    assert redact(table.format(5550142)) == table.format("[REDACTED:phone]")

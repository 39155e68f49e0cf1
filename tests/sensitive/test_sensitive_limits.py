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
    monkeypatch.setattr("guardrails.sensitive.scanner.BYTES_PER_EXTRA_NEAR_MISS", 1000)
    assert find(["password=f(x)"] * 10) == []
    with pytest.raises(ValueError, match="over 10 look-alikes"):
        find(["password=f(x)"] * 11)

"""`--since` accepts the same durations as a tracker window."""

import pytest

from guardrails.audit.read.filters import parse_time


@pytest.mark.parametrize("age", ["1h30m", "1.5H", "90 minutes"])
def test_an_age_can_be_written_as_in_a_policy(age):
    assert parse_time("91m") < parse_time(age) < parse_time("89m")

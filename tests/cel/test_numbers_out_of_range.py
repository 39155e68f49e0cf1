"""Integers that do not fit in 64 bits give an error on every path."""

import pytest

from guardrails import cel


def test_a_remainder_that_does_not_fit_is_an_error():
    with pytest.raises(cel.CelError):
        cel.compile("x % y").evaluate({"x": 2**63, "y": 2**64})

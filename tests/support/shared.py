"""Where the checkout and the public test data are."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


def data_file(name):
    """The path of a public data file; skips the test where the data is absent."""
    path = DATA / name
    if not path.exists():
        if DATA.exists() and os.environ.get("GUARDRAILS_REQUIRE_SERVICES"):
            pytest.fail(f"../shared/data exists, and lacks {name}", pytrace=False)
        pytest.skip(f"public test data is not at ../shared/data/{name}", allow_module_level=True)
    return path

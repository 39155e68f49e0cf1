"""Where the checkout and the public test data are."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


def data_file(name):
    """The path of a public data file; skips the test where the data is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"public test data is not at ../shared/data/{name}", allow_module_level=True)
    return path

"""A wheel holds everything that the checkout does."""

import shutil
import subprocess
import sys
import zipfile

from support.shared import ROOT

INSTALLED_AS = {"guardrails": "guardrails", "adapters": "guardrails/adapters", "policies": "guardrails/policies"}


def test_the_wheel_has_every_file_and_runs_the_demo_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {
        f"{target}/{path.relative_to(source / folder).as_posix()}"
        for folder, target in INSTALLED_AS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert expected - set(wheel.namelist()) == set()
        wheel.extractall(site)
    demo = subprocess.run([sys.executable, "-m", "guardrails.cli", "demo"], cwd=site, capture_output=True, text=True)
    assert "refunds over 100 need a person" in demo.stdout, demo.stderr

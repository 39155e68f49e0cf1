import textwrap

import pytest

import guardrails


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keep every test's default log and state in a folder of its own."""
    folder = tmp_path / "guardrails-home"
    monkeypatch.setenv("GUARDRAILS_HOME", str(folder))
    monkeypatch.setenv("GUARDRAILS_HOOK_IDLE", "0")  # so that no hook leaves a resident process behind
    monkeypatch.setenv("DO_NOT_TRACK", "1")  # Pydantic AI looks for updates
    return folder


@pytest.fixture
def write(tmp_path):
    """Write an indented block of text to a file under `tmp_path`, and give its path."""

    def write(text, name="policy.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(write):
    """Load a guard from the text of one policy, which is named `policy` unless it says otherwise."""

    def load(text, **options):
        return guardrails.Guard.load(write(text), **options)

    return load

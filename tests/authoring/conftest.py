import pytest

from guardrails.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in `tmp_path`, and return its exit code and output."""
    monkeypatch.chdir(tmp_path)

    def cli(*arguments):
        code = main([str(each) for each in arguments])
        return code, "".join(capsys.readouterr())

    return cli

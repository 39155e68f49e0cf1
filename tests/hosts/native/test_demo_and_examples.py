"""What a newcomer runs first."""

import subprocess
import sys

import pytest

from guardrails.cli import main
from support.shared import ROOT

EXTRAS = ["duckdb", "google.adk", "langchain", "mcp", "openai", "opentelemetry", "redis", "sqlglot", "tree_sitter"]


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_demo_pays_refuses_rewrites_and_shows_the_log(capsys):
    assert main(["demo"]) == 0
    ran, log = capsys.readouterr().out.split("What really ran:")[1].split("The decisions")
    assert [line.strip() for line in ran.strip().splitlines()] == [
        'lookup_order("A17")',
        'refund("A17", 50)',
        "search_orders(20)",
    ]
    assert [line.split()[2] for line in log.splitlines() if " demo " in line] == ["allow", "allow", "deny", "rewrite"]


def test_the_demo_is_the_same_each_time_needs_no_extra_and_leaves_nothing(capsys, tmp_path):
    main(["demo"])
    hide = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"
    again = python("-c", f"{hide}; from guardrails.cli import main; sys.exit(main(['demo']))", cwd=tmp_path)
    assert again == capsys.readouterr().out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("native_support", "refund: deny: {'status': 'refused'"),
        ("native_step_callbacks", "processed: Where is my order? Answer in one sentence."),
    ],
)
def test_the_examples_run(name, shown, tmp_path):
    assert shown in python(ROOT / "examples" / f"{name}.py", cwd=tmp_path)

import subprocess
import sys

import pytest

from support.shared import ROOT


@pytest.mark.parametrize("name", ["openai_agents_agent.py", "pydantic_ai_agent.py"])
def test_the_example_allows_refuses_asks_and_redacts(name):
    done = subprocess.run([sys.executable, ROOT / "examples" / name], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    asked, small, huge, big, answer = done.stdout.splitlines()
    assert ("A3" in asked, "'paid': 20" in small, "refused" in huge, "'paid': 300" in big) == (True,) * 4
    assert "ann@example.com" not in done.stdout
    assert answer == "answer: I refunded A1 and A3."

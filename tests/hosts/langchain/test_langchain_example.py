import runpy
from pathlib import Path


def test_the_example_allows_refuses_asks_and_redacts(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "langchain_agent.py"))
    asked, _, small, huge, big, answer = capsys.readouterr().out.splitlines()
    assert asked == "asked: refund {'order': 'A3', 'amount': 300}: refunds over 100 need a person"
    assert ('"paid": 20' in small, "refused" in huge, '"paid": 300' in big) == (True, True, True)
    assert "ann@example.com" not in small + big
    assert answer == "ai: I refunded A1 and A3."

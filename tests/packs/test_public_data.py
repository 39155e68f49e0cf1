"""Floors for the packs' scores on public commands and queries. `benchmarks/real_commands.py` prints the scores."""

import pytest

from support import real_commands as real
from support.shared import data_file


@pytest.mark.parametrize(("source", "most"), [(real.INTERACTIVE, 13), (real.MINI_SWE_AGENT, 3)])
def test_real_commands_are_rarely_interrupted(source, most):
    judge = real.command_judge()
    with real.rebuilt_home(real.rows_of(data_file("commands.jsonl.gz"))) as rows:
        decisions = [judge(row) for row in rows if row["source"] == source]
    assert len(decisions) > 800
    assert sum(map(real.interrupts, decisions)) <= most


def test_labelled_commands_get_their_label():
    judge = real.command_judge()
    with real.small_project(real.rows_of(data_file("labelled-commands.jsonl.gz"))) as rows:
        assert [row["command"] for row in rows if (judge(row).effect == "allow") != (row["expect"] == "allow")] == []


def test_gold_queries_are_allowed(tmp_path):
    judge = real.query_judge(tmp_path)
    assert [row["text"] for row in real.rows_of(data_file("queries.jsonl.gz")) if judge(row).effect != "allow"] == []

"""Every example in the README and the docs runs, page by page, in an empty folder.

A block with `title="NAME"` is saved as that file. Python blocks run in one namespace. In a console block each `$`
line is run, and must exit 0 (or N, if it ends in `# exit N`) and print the lines shown, where `...` is anything.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def is_example(language, info):
    return language in ("python", "console") or "title=" in info


def run_console(block):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        expected_code = re.search(r"# exit (\d+)$", command)
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == (int(expected_code[1]) if expected_code else 0), f"{command}\n{done.stdout}"
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, done.stdout), f"{command}\ndid not print\n{line}\nbut\n{done.stdout}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(is_example(*block[:2]) for block in BLOCK.findall(page.read_text("utf-8")))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("GUARDRAILS_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "example"}
    for language, info, block in BLOCK.findall(page.read_text("utf-8")):
        if title := re.search(r'title="([^"]+)"', info):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "console":
            run_console(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

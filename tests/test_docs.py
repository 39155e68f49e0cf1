"""Every example in the README and the docs runs, page by page, in an empty folder.

A block with `title="NAME"` is saved as that file. Python blocks run in one namespace. In a console block each `$`
line is run, and must exit 0 (or N, if it ends in `# exit N`) and print the lines shown, where `...` is anything.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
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


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives a page's headings. A repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)]+)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []

import os
import random

import pytest

from guardrails.functions.glob import Globs
from guardrails.functions.path import PathPatterns, parse_path


@pytest.fixture
def root(tmp_path, monkeypatch):
    for folder in ("work/src/deep", "work-old", "outside", "user/keys"):
        (tmp_path / folder).mkdir(parents=True)
    links = {"work/out": "../outside", "work/in": "src/deep", "work/loop": "loop", "alias": "work", "user/.ssh": "keys"}
    for link, target in {**links, "work/dangling": tmp_path / "outside/new"}.items():
        (tmp_path / link).symlink_to(target)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return str(tmp_path / "work")


@pytest.mark.parametrize("text", ["", ".", "a", "src/../a", "new/deeper/a", "in/a", "../work/a", "../alias/a", "..a"])
def test_a_relative_path_starts_from_the_root(root, text):
    assert parse_path(text).within(root)
    assert parse_path(f"{root}/{text}").within(["/nowhere", f"{root}/../alias/"])


@pytest.mark.parametrize(
    "text", ["..", "../work-old/a", "/etc/passwd", "~", "~/a", "out/a", "out/../a", "new/../out/a", "dangling"]
)
def test_a_path_that_escapes_the_root_is_not_within_it(root, text):
    assert not parse_path(text).within(root)


def test_a_base_is_where_a_relative_path_starts(root):
    assert parse_path("../a", f"{root}/src").within(root)
    assert not parse_path("a", f"{root}/out").within(root)
    assert parse_path("src/a.py", root).glob(PathPatterns("src/*.py"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\0", "NUL"),
        ("a\ud800", "character"),
        ("file:///etc/passwd", "URL"),
        ("loop/../out/a", "symbolic links"),
        ("in/../../a", "resolve differently"),
        pytest.param("a/" * 3000, "longer", id="long"),
    ],
)
def test_an_unclear_path_is_an_error(root, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_path(text).within(root)


def test_a_mistaken_root_or_pattern_is_an_error():
    with pytest.raises(ValueError, match="root is empty"):
        parse_path("a").within("")
    with pytest.raises(ValueError, match="list of patterns"):
        parse_path("a").glob(PathPatterns("*.{pem,key}"))


def test_paths_resolve_as_the_standard_library_resolves_them(root):
    rng = random.Random(2)
    for _ in range(500):
        text = "/".join([root, *rng.choices(["..", ".", "src", "in", "out", "new", "dangling", "work", ""], k=4)])
        assert parse_path(text).glob(PathPatterns(os.path.realpath(text))), text


@pytest.mark.parametrize(
    ("text", "pattern", "matches"),
    [
        ("src/.env", ".env*", True),
        ("src/.env/a", ".env", False),
        ("a.pem", "**/*.pem", True),
        ("src/deep/a.py", "src/*.py", False),
        ("src/deep/a.py", "src/**/*.py", True),
        ("in/a.py", "src/deep/*", True),
        ("src/../a.py", "src/**", False),
        ("src", "src/**", True),
        ("src/deep/a", "src/", True),
        ("out/a", "**/outside/**", True),
        ("~/.ssh/id", "~/.ssh/**", True),
        ("/nowhere/a", "/*/a", True),
    ],
)
def test_a_path_matches_once_resolved(root, text, pattern, matches):
    assert parse_path(text, root).glob(PathPatterns(["no", pattern])) is matches


def test_a_star_in_text_matches_anything():
    assert Globs("a*c").match("a/b\nc")
    assert Globs(["x", "get?[0-9]"]).match("get_7")
    assert not Globs("ab").match("ab\n")
    assert not Globs("a").match("A")
    assert not Globs("*a" * 30 + "*b").match("a" * 50_000)


def test_spaces_that_a_tool_may_trim_hide_nothing():
    assert parse_path("a b ").within("/srv")
    assert parse_path(".env\n", "/srv").may_be(PathPatterns(".env"))
    for text, root in ((" /etc/passwd", "/srv"), (" ~/a", "/srv"), ("/srv/policy.yaml ", "/srv/policy.yaml")):
        with pytest.raises(ValueError, match="starts or ends with a space"):
            parse_path(text).within(root)

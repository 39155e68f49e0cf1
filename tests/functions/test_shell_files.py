import pytest

from guardrails.functions.path import PathPatterns, parse_path
from guardrails.functions.shell.commands.command_list import parse_script, parse_shell
from guardrails.functions.shell.commands.patterns import matching
from guardrails.functions.shell.files import paths


def named(text, folder="/w"):
    return paths.files_of(text, str(folder), parse_script(text))


def changed(text, folder="/w"):
    return {each["path"] for each in named(text, folder) if each["access"] not in ("read", "other")}


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("cd a && cd ../b && rm x", {"/w/b/x"}),
        ("(cd a); cd ..; rm x", {"/x"}),
        ("cd a || rm x", {"/w/x", "/w/a/x"}),
        ("sh -c 'cd a' && cd .. && rm x", {"/w/x", "/x"}),
        ("cd /usr; rm x", {"/usr/x"}),
        ("cd /missing; rm x", {"/w/x", "/missing/x"}),
        ("cd /missing && rm x; echo $?", {"/missing/x"}),
        ("cd /missing || exit 1; rm x", {"/missing/x"}),
        ("cd /missing && for a in b; do rm x; done", {"/missing/x"}),
        ("mkdir -p /tmp/a/b && cd /tmp/a/b; rm x", {"/tmp/a/b", "/tmp/a/b/x"}),
        ("make && cd /usr; rm x", {"/w/x", "/usr/x"}),
        ("make || cd /usr && rm x", {"/w/x", "/usr/x"}),
        ("cd /usr & rm x", {"/w/x", "/usr/x"}),
        ("cd /usr | cat; rm x", {"/w/x", "/usr/x"}),
        ("! cd /missing && rm x", {"/w/x", "/missing/x"}),
        ("if a; then cd /usr; fi; rm x", {"/w/x", "/usr/x"}),
        ("if a; then cd /usr; else rm x; fi", {"/w/x", "/usr/x"}),
        ("cd /usr; f() { rm x; }; cd /w; f", {"/w/x", "/usr/x"}),
        ("echo $(cd /usr); rm x", {"/w/x"}),
        ("sed -i '' -E /a/d x", {"/w/x"}),
        ("docker run --rm a sh -c 'echo > /x; rm -r /y' > z", {"/w/z"}),
        ("docker run -v /d:/data -w /data a rm x /data/y", {"/d/x", "/d/y"}),
        ("docker run --mount type=bind,src=/d,dst=/e/f a rm -r /e", {"/d"}),
        ("for i in $(seq 1 9); do touch a$i; done", {"/w/a(random)"}),
        ("env -C /e rm x", {"/w/x", "/e/x"}),
        ("D=/d; touch $D/x ${D}y $PWD/z", {"/d/x", "/dy", "/w/z"}),
        ("touch '$X'", {"/w/$X"}),
        ("cp -t /d a b/c", {"/d/a", "/d/c"}),
        ("mv a /d/", {"/w/a", "/d/a"}),
        ("sudo sed -i s/a/b/ x", {"/w/x"}),
        ("dd if=a of=b 2>/dev/null", {"/w/b"}),
        ("curl -so x example.com", {"/w/x"}),
        ("rm -f a/*", {"/w/a/*", "/w/a"}),
        ("find a -type f | xargs rm", {"/w/a"}),
    ],
)
def test_changed_files_are_found_where_they_may_be(text, paths):
    assert changed(text) == paths


@pytest.mark.parametrize(
    "text",
    [
        "rm $X",
        "X=a rm $X",
        "X=a; read X; rm $X",
        "X=$X$X; rm $X",
        "cd $X && rm a",
        "cd - && rm a",
        "rm `cat a`",
        "cat a | xargs rm",
        "ls | sed s/a/b/ | xargs rm",
        "find . -name a; xargs -a b rm",
    ],
)
def test_a_path_filled_in_at_run_time_is_not_known(text):
    assert any(each["access"] == "delete" and not each["known"] for each in named(text))


def test_a_glob_is_matched_on_disk_even_below_a_folder_with_brackets(tmp_path):
    (folder := tmp_path / "[id]").mkdir()
    (folder / ".env").touch()
    assert str(folder / ".env") in changed("rm .e*", folder)


def test_a_glob_with_too_many_matches_is_not_known(tmp_path):
    for number in range(paths.MAX_MATCHES + 1):
        (tmp_path / f"{number}.txt").touch()
    assert {each["known"] for each in named("rm *.txt", tmp_path)} == {False}


def test_long_prose_is_not_a_path():
    assert named("notify '" + "word " * 2000 + "'") == []


def test_a_forbidden_name_is_found_at_either_end_of_a_link(tmp_path):
    (tmp_path / ".env").symlink_to("settings")
    (tmp_path / "notes").symlink_to("a.pem")
    assert parse_path(".env", str(tmp_path)).may_be(PathPatterns(".env"))
    assert parse_path("notes", str(tmp_path)).may_be(PathPatterns("*.pem"))
    assert not parse_path("other", str(tmp_path)).may_be(PathPatterns([".env", "*.pem"]))


@pytest.mark.parametrize("pattern", ["", "--force"])
def test_a_pattern_with_no_program_is_an_error(pattern):
    with pytest.raises(ValueError, match="name of a program"):
        matching(parse_shell("ls"), pattern)


def test_everyday_substitutions_leave_a_path_known(tmp_path):
    (tmp_path / ".git").mkdir()
    assert changed('a > "b_$(date +%s).$$.log"') == {"/w/b_(date).(pid).log"}
    assert changed("touch $(git rev-parse --show-toplevel)/a", tmp_path / "src") == {f"{tmp_path}/a"}
    assert not any(each["known"] for each in named("rm $date") if each["access"] == "delete")


@pytest.mark.parametrize(
    "text",
    [
        "echo 'rm x' | sh",
        "echo 'rm x' | tee log | sh",
        "printf 'a\\nrm x\\n' > s.sh && bash ./s.sh",
        "cat > s <<'E'\n#!/bin/sh\nrm x\nE\nchmod +x s; ./s",
        "echo a > s; echo 'rm x; . s' >> s; . s",
    ],
)
def test_a_script_that_the_command_writes_and_runs_is_parsed(text):
    assert matching(parse_shell(text), "rm x")


@pytest.mark.parametrize("text", ["echo 'rm x' > s; cat s", "cat > s <<E\n#!/bin/python\nrm (x\nE\n./s"])
def test_text_that_no_shell_runs_is_not_a_script(text):
    assert not matching(script := parse_shell(text), "rm")
    assert not script["dynamic"]


@pytest.mark.parametrize(
    "change",
    [
        "typeset d=/a",
        "printf -v d %s /a",
        "d+=/a",
        ": ${d:=/a}",
        "declare -n d=b",
        "for d; do :; done",
        "select d in /a; do :; done",
        "".join(f"for a{n} in x; do :; done; " for n in range(32)) + "for d in /a; do :; done",
    ],
)
def test_every_way_to_change_a_variable_counts(change):
    assert changed(f"d=build; {change}; rm -r $d") & {"/a", "/w/$?"}


def test_a_variable_that_is_passed_to_a_shell_counts():
    assert changed("d=build; d=/a sh -c 'rm -r $d'") == {"/w/build", "/a"}


@pytest.mark.parametrize("action", ["-delete", "-exec rm -r {} +"])
def test_empty_does_not_narrow_an_earlier_action_of_find(action):
    assert changed(f"find /a {action} -empty -delete") == {"/a"}


@pytest.mark.parametrize("padding", ["./" * 1100, "'a\n'/../"])
def test_a_padded_path_is_not_taken_for_prose(padding):
    assert [each["path"][-4:] for each in named(f"cat {padding}.env")] == [".env"]


@pytest.mark.parametrize(
    "text",
    [
        "find " + "a " * 200 + "-name b " * 200,
        "ls " + "a " * 100 + "| xargs rm " + "{} " * 100,
        "a='" + "x" * 100_000 + "'; rm " + "$a " * 100,
        "docker run " + "-v /a:/b " * 400 + "image rm " + "/c " * 400,
    ],
    ids=["find", "xargs", "variable", "mounts"],
)
def test_work_that_multiplies_is_refused(text, monkeypatch):
    monkeypatch.setattr(paths, "MAX_STEPS", 5_000)
    with pytest.raises(ValueError, match=r"more than (5,000 steps|20,000 files)"):
        named(text)


def test_code_that_is_searched_again_for_each_command_is_refused():
    with pytest.raises(ValueError, match="expands to more than"):
        matching(parse_shell("a=" + "x" * 100_000 + "; psql $a" * 50), "@database-change")


@pytest.mark.parametrize(
    "before",
    [
        *["if test -d x; then d=build; fi;", "test -d x && d=build;", "test -d x || d=build;", "(d=build);"],
        *["case $1 in a) d=build;; esac;", "while a; do d=build; done;", "d=build | a;", "d=build &"],
        *["if a; then d=build; elif b; then d=build; fi;", "if a; then d=build; else b; fi;", "a && d=build ||"],
        *["bash -c 'd=build';", "f() { :; }; a && d=build;", ""],
    ],
)
def test_a_variable_whose_assignment_may_not_have_run_is_unknown(before):
    assert changed(f"{before} rm -r $d/x; a && d=build") == {"/w/build/x", "/w/$?/x"}


@pytest.mark.parametrize(
    "text",
    [
        *["d=build; rm -r $d", "a && d=build && rm -r $d", "e=1 && d=build; rm -r $d", "{ d=build; }; rm -r $d"],
        *["if a; then d=build; rm -r $d; fi", "if a; then d=build; else d=build; fi; rm -r $d"],
        *["d=build; a & rm -r $d", "f() { rm -r $d; }; d=build; f", "trap 'rm -r $d' EXIT; export d=build"],
    ],
)
def test_a_variable_that_is_certainly_set_is_known(text):
    assert changed(text) == {"/w/build"}

"""Real bash as the oracle. Its PATH is empty and the programs are made up, so it only records what it would run."""

import random
import shutil
import subprocess

import pytest

from guardrails.functions.shell.commands.command_list import parse_shell

BASH = shutil.which("bash")
RECORDER = r"""
command_not_found_handle() { local IFS=$'\x1f'; printf '%s\0' "$*" >>"$RECORD"; }
(PATH=$EMPTY; eval "$1"; wait) </dev/null
"""
FRAGMENTS = [
    *["p1", "p2", "p3 ", " ", " ", " ", "a", "E", "\n", "\n", ";", "; ", " | ", " && ", "\\", "\\\n", "#", "'", '"'],
    *["`", "$(", ")", "(", "${v:-", "${v#", "}", "{", "{ ", "; }", ",", "$'", "$((", "))", "$", "v=", "v[", "]", "\t"],
    *["<<E\n", "<<'E'\n", "<<-E\n", "\nE\n", "<<<", ">f ", "<(", "$(p4)", "`p5`", "[[ ", " ]]", "! ", "time ", "eval "],
    *[
        "case a in a) ",
        ";; esac",
        "if p1; then ",
        "; fi",
        "for v in a; do ",
        "; done",
        "'a b'",
        '"a b"',
        "\\`",
        "\\x41",
    ],
]


def recorded_by_bash(text, folder):
    record = folder / "record"
    record.write_bytes(b"")
    environment = {"RECORD": str(record), "EMPTY": str(folder / "empty"), "LC_ALL": "C"}
    subprocess.run([BASH, "-c", RECORDER, "bash", text], cwd=folder, env=environment, capture_output=True, timeout=10)
    return [line.split("\x1f") for line in record.read_bytes().decode(errors="replace").split("\0")[:-1]]


def unlisted(text, folder):
    """The commands that bash runs but the parser misses, without raising an error or setting `dynamic`."""
    try:
        shell = parse_shell(text)
    except ValueError:
        return []
    if shell["dynamic"]:
        return []
    return [
        words
        for words in recorded_by_bash(text, folder)
        if not any(
            command["words"] == words or (command["unknownArgs"] and command["words"][0] == words[0])
            for command in shell["commands"]
        )
    ]


def generated(rng):
    return "p0 " * rng.randrange(2) + "".join(rng.choices(FRAGMENTS, k=rng.randint(2, 9)))


@pytest.fixture
def folder(tmp_path):
    if not BASH or recorded_by_bash("p1 a", tmp_path) != [["p1", "a"]]:
        pytest.skip("needs bash 4 or later")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "p\\\n1 a\\\nb",
        "p1 a\n\\p2 b",
        "p1 `p2` `p3`",
        "p1 `p2 \\`p3\\``",
        "p1 <<E\n`p2`\n  $(p3)\n\\$(p4)\nE",
        "p1 <<'E'\n$(p2)\nE",
        "p1 <<E\n  E\np2\nE\np3",
        "p1 <<E\nE\\\n\np2",
        "p1 <<A <<B; p2\np3\nA\np4\nB",
        'p1 <<E"O"F\n$(p2)\nEOF\np3',
        "p1 $(p2 <<E\na\nE)\np3",
        'v=a; p1 "${u:-`p2`}" ${v#$(p3)} ${v/a/`p4`}',
        "p1 \"${u:-'$(p2)'}\"",
        "p1 $(case a in a) p2;; esac)",
        "p1 $((p2) ; p3)",
        "p1 >f a 2>&1 b",
        "{p1,a,b} c{d,e{f,g}} {1..3} {08..10} {a..e..2} {a} {} {a},b}",
        "$'\\x70\\61' $'a\\tb' $'a\\0b'c $\"d\"",
        'p1 "a"\\b"c"\\ d a#b #c',
        "time { p1; }; ! p2",
        "v=(a $(p1)) ; p2",
        "[[ a =~ ^(a|b)$ && -z $(p1) ]] && p2",
        "eval 'p1 a;' p2",
        "f() { p1; }; f",
    ],
)
def test_tricky_syntax_is_parsed_as_bash_parses_it(text, folder):
    shell = parse_shell(text)
    listed = {command["name"] for command in shell["commands"]} - {"", "time", "eval", "f"}
    assert listed == {words[0] for words in recorded_by_bash(text, folder)}
    assert not shell["dynamic"]
    assert unlisted(text, folder) == []


def test_nothing_that_bash_runs_goes_unlisted(folder):
    rng = random.Random(5)
    for _ in range(2000):
        text = generated(rng)
        assert unlisted(text, folder) == [], text

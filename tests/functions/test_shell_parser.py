import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails.functions.shell import limits
from guardrails.functions.shell.commands.command_list import parse_shell


def names(text):
    return [command["name"] for command in parse_shell(text)["commands"]]


def last(text):
    return parse_shell(text)["commands"][-1]


def removes_recursively(text):
    return any(c["name"] == "rm" and "--recursive" in c["flags"] for c in parse_shell(text)["commands"])


def test_a_command_is_described_in_full():
    assert parse_shell("cat f | A=1 /usr/bin/git -C repo push -f origin 'my branch' 2>err") == {
        "commands": [
            last("cat f"),
            {
                "name": "git",
                "subcommand": "push",
                "args": ["push", "origin", "my branch"],
                "flags": ["-C", "-f", "--force"],
                "options": {"-C": ["repo"]},
                "words": ["/usr/bin/git", "-C", "repo", "push", "-f", "origin", "my branch"],
                "env": {"A": "1"},
                "redirects": [{"op": ">", "target": "err"}],
                "input": "",
                "piped": True,
                "unknownArgs": False,
                "unknownRedirects": False,
            },
        ],
        "dynamic": False,
    }


@pytest.mark.parametrize(
    "text",
    [
        *["rm -rf x", "rm -fr x", "rm -f -R x", "rm x -r", "rm --recursive x", "rm --recur x", "rm --r x"],
        *["/bin/rm -r x", "\\rm -r x", "'r'\"m\" '-r' x", "$'\\x72m' -r x", "r\\\nm -r x", "{rm,-r,x}", "RM -r x"],
        *["rm -{r,f} x", "rm >log -r x", "A=1 rm -r x", "ls\r\nrm -r\r\n", "\ufeffrm -r x", '"$BIN"/rm -r x'],
        *["a; rm -r x", "a && rm -r x", "a | rm -r x", "a & rm -r x", "(rm -r x)", "{ rm -r x; }", "! rm -r x"],
        *["echo $(rm -r x)", 'echo "`rm -r x`"', "cat <(rm -r x)", "A=$(rm -r x)", "a >$(rm -r x)"],
        *["for f in $(rm -r x); do :; done", "while a; do rm -r x; done", "case a in a) rm -r x;; esac"],
        *["f() { rm -r x; }", "time { rm -r x; }", "coproc rm -r x", "time A=1 rm -r x", "v[ #]=1; rm -r x"],
        *["sudo rm -r x", "sudo -u root -E A=1 rm -r x", "sudo --us root -- rm -r x", "doas rm -r x"],
        *["env -i A=1 rm -r x", "env - rm -r x", "env 'a/b=1' rm -r x", "env -S 'rm -r' x", "env -uA rm -r x"],
        *["timeout -s KILL 5 rm -r x", "nohup nice -n 5 rm -r x", "nice -5 rm -r x", "nohup ./a=b/rm -r x"],
        *["command rm -r x", "exec -a y rm -r x", "builtin eval 'rm -r x'", "busybox rm -r x", "watch 'rm -r x'"],
        *["xargs rm -r", "xargs -0 -n 1 rm -r", "xargs -I {} rm -r {}", "parallel -j 2 rm -r ::: a"],
        *["find . -exec rm -r {} +", "find . -exec ls {} \\; -execdir rm -r {} ';'", "find -name -exec -ok rm -r {} +"],
        *["sh -c 'rm -r x'", "bash -lc 'rm -r x'", "bash -euo pipefail -c 'rm -r x'", "bash -c -- 'rm -r x'"],
        *["bash -rcfile f -c 'rm -r x'", "bash <<E\nrm -r x\nE", "sh -s <<<'rm -r x'", "eval rm '-r x'"],
        *["su -c 'rm -r x' root", "ssh -p 2 host rm -r x", "flock f -c 'rm -r x'", "trap 'rm -r x' EXIT"],
        *["uv run --with a rm -r x", "uv -q run -- rm -r x", "poetry run rm -r x", "npx -c 'rm -r x'"],
        *["docker exec -it c rm -r x", "docker container run --entrypoint rm i -r x", "kubectl exec p -- rm -r x"],
        *["git -c alias.a='!rm -r x' a", "git rebase -x 'rm -r x'", "git submodule foreach --recursive 'rm -r x'"],
        *["git bisect run rm -r x", "GIT_PAGER='rm -r x' git log", "ssh -o 'ProxyCommand rm -r x' -N host"],
        "sudo env timeout 5 bash -c \"xargs sh -c 'rm -r x'\"",
    ],
)
def test_every_spelling_of_a_command_is_found(text):
    assert removes_recursively(text)


@pytest.mark.parametrize(
    "text",
    [
        *["echo rm -rf /", "echo 'a; rm -rf /'", "git commit -m 'rm -rf /'", "ls # ; rm -rf /", "grep -r 'rm -r' ."],
        *["cat <<'E'\n$(rm -rf /)\nE", "cat <<E\nrm -rf /\nE", "echo '$(rm -rf /)'", 'echo "\\$(rm -rf /)"'],
        *["rm -- -r", "rm ./-r", "rm -f x; ls -r", "git rm -r x", "command -v rm -r", "sh script.sh rm -r"],
    ],
)
def test_text_that_only_mentions_a_command_is_not_one(text):
    assert not removes_recursively(text)
    assert not parse_shell(text)["dynamic"]


@pytest.mark.parametrize(
    "text",
    [
        *["$X a", '"$X" a', "$(a) b", "r${X}m a", "$DIR/tool", "/bin/r? a", '/bin/r["m"] a', "HOME='a b'; $HOME/c"],
        *['eval "$x"', 'bash -c "$X"', 'sh -c "ls $X"', "source <(a)", '. "$f"', "bash <(a)", "bash < <(a)"],
        *["a | sh", "a | sudo bash -s -- b", "a | bash -", "a | source /dev/stdin", "a | (cd b; sh)", "a | tee >(sh)"],
        *["{ a | sh; } <f", "sh -c 'a | sh' <f", "sh 3<f", "a | sh </dev/stdin", "a | sh /dev/./fd/0", "a | su"],
        *["a | python3", "a | node -", "a | uv run -", "python <(a)", 'python -c "$(a)"', "a | ssh host", "a | at now"],
        *["bash <<E\n$X\nE", "a | xargs sh -c", "a | xargs env", "xargs -I@ sh -c 'b @'", "find . -exec {} \\;"],
        *["sudo $X", "env A=$B c", "sudo --new-option a b", "uv --new-option a run b", "bash -oc pipefail a"],
        *["alias ls=a", "hash -p /bin/a ls", "git -c alias.a=push a", "BASH_ENV=f bash g", "echo ${x@P}", "pwsh -c a"],
        *["x='a[$(b)]'; echo $((x))", "printf -v 'a[$(b)]' c", "declare -a 'a=($(b))'", ":(){ :|:& };:"],
    ],
)
def test_what_cannot_be_known_is_dynamic(text):
    assert parse_shell(text)["dynamic"]


@pytest.mark.parametrize(
    "text",
    [
        *["echo $HOME", "python -m pytest -k 'a and b'", "source .venv/bin/activate", ". ~/.bashrc", "", "# note"],
        "git commit -m \"$(cat <<'EOF'\nDon't (yet) use `x`\nEOF\n)\"",
        *['for f in *.py; do wc -l "$f"; done', 'while IFS= read -r l; do echo "$l"; done <f', "[ -f a ] && b"],
        *["bash scripts/dev/setup.sh", 'bash "$ROOT/build.sh"', "sh <setup.sh", 'bash -n "$f"', "bash --version"],
        *["$HOME/.local/bin/ruff check", '"$VENV/bin/python" a.py', 'source "$HOME/.cargo/env"', "~/bin/a"],
        *["a | python -m json.tool", "a | python3 -c 'print(1)'", "python - <<E\nprint($X)\nE", 'python "$f"'],
        *["export PATH=$PATH:bin", "cd $(git rev-parse --show-toplevel)", "echo $((1 + 2))", "ls | xargs wc -l"],
        *["docker run --rm -v $(pwd):/app image make", "npx tsc --noEmit", "uv run --frozen pytest -x", "tmux ls"],
        *["find . -name '*.py' -exec sh -c 'wc \"$1\"' _ {} \\;", "ssh -T git@example.com", "mkdir -p a/{b,c}"],
    ],
)
def test_everyday_development_is_not_dynamic(text):
    assert not parse_shell(text)["dynamic"]


def test_wrappers_are_listed_with_what_they_wrap():
    assert names("sudo env A=1 timeout 5 sh -c 'a | b $(c)'") == ["sudo", "env", "timeout", "sh", "a", "b", "c"]
    assert last("A=1 sudo B=2 env C=3 a")["env"] == {"A": "1", "B": "2", "C": "3"}
    assert parse_shell("sudo rm -f x")["commands"][0]["flags"] == []


@pytest.mark.parametrize(
    ("text", "flags", "args"),
    [
        ("ls -la src -- -x", ["-l", "-a"], ["src", "-x"]),
        ("tool --level=3 -j4 a", ["--level", "-j"], ["a"]),
        ("head -20 f", ["-20"], ["f"]),
        ("git commit -am -f", ["-a", "--all", "-m", "--message"], ["commit"]),
        ("git push --force-with-lease", ["--force-with-lease"], ["push"]),
        ("git log -p -C f", ["-p", "-C"], ["log", "f"]),
        ("git reset --har", ["--hard"], ["reset"]),
        ("tar cf out dir", ["-c", "--create", "-f", "--file"], ["dir"]),
        ("find . ! -name -exec -delete", ["-name", "-delete"], ["."]),
        ("terraform destroy -auto-approve", ["-auto-approve"], ["destroy"]),
    ],
)
def test_flags_are_canonical_and_apart_from_operands(text, flags, args):
    assert (last(text)["flags"], last(text)["args"]) == (flags, args)


def test_an_option_value_is_found_under_every_spelling():
    for text in ("curl -o f u", "curl -sof u", "curl --output f u", "curl u --output=f"):
        assert last(text)["options"] == {"-o": ["f"], "--output": ["f"]}


@pytest.mark.parametrize(
    "text", ["git -c a=b --git-dir x push", "npm --prefix x push", "docker -H x push", "cargo +nightly push"]
)
def test_the_subcommand_skips_global_options(text):
    assert last(text)["subcommand"] == "push"


def test_arguments_filled_in_at_run_time_are_marked():
    for text in ("rm $X", 'rm "a/${X}"', "xargs rm", "find . -exec rm {} +", "xargs sudo rm"):
        assert last(text)["unknownArgs"], text
    assert last("xargs rm a")["args"] == ["a"]
    assert not last("rm '$X' *.o ~/a")["unknownArgs"]
    assert last("a >$X")["unknownRedirects"]


def test_redirects_reach_the_commands_they_apply_to():
    def targets(text):
        return [[r["op"] + r["target"] for r in c["redirects"]] for c in parse_shell(text)["commands"]]

    assert targets("a >|b 2>&1 >&c <d >>e{f..f}") == [[">b", ">&1", "&>c", "<d", ">>ef"]]
    assert targets("a && { b; c; } >f") == [[], [">f"], [">f"]]
    assert targets("sudo a >f") == [[">f"], [">f"]]
    assert targets(">f") == targets("[[ a ]] >f") == targets("((1)) >f") == [[">f"]]
    assert last("psql <<-E\n\tselect 1\n\tE")["input"] == "select 1\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("echo 'hidden", "unclosed quote"),
        ("echo $(hidden", "closing `\\)`"),
        ("if hidden; then b", "closing `fi`"),
        ("hidden &&", "incomplete"),
        ("hidden | | b", "syntax error"),
        ("hidden >", "syntax error"),
        ("cat <<E\nhidden", "unclosed here-document"),
        ("echo ${ hidden; }", "read differently"),
        ("((${u:-hidden (b}))", "pair differently"),
        ("rm {..{,}}/hidden", "brace range"),
        ("v=$(a <<E\nE\ngit; hidden)", "after a here-document"),
        ("hidden\0", "NUL"),
        pytest.param("a" * (limits.MAX_LENGTH + 1), "longer than", id="length"),
        pytest.param("$(" * 5000, "nests", id="substitutions"),
        pytest.param("sudo " * 5000, "nests", id="wrappers"),
        pytest.param("eval " * 100, "nests", id="eval"),
        pytest.param("a " + "{a," * 5000 + "}" * 5000, "nests", id="braces"),
        pytest.param("a;" * 6000, "parts", id="commands"),
        pytest.param("a|" * 100 + "a", "pipeline", id="pipeline"),
        pytest.param("a " + "{a,b}" * 40, "braces", id="expansion"),
        ("a {1..999999999999}", "braces"),
    ],
)
def test_what_cannot_be_read_is_refused_without_quoting_it(text, cause):
    with pytest.raises(ValueError, match=cause) as error:
        parse_shell(text)
    assert "hidden" not in str(error.value)


def test_any_text_gives_a_result_or_a_value_error():
    rng = random.Random(1)
    atoms = [
        *" \n;|&()<>{}[]'\"\\$`#=,-!*\r\ud800é",
        "..",
        "<<",
        "a",
        "1",
        "{}",
        "-c ",
        "-S ",
        "-I",
        "--",
        "()",
        "PAGER=",
    ]
    keywords = "if then fi for in do done case esac function time coproc [[ ]] env xargs find -exec sh git tar"
    atoms += [f"{word} " for word in keywords.split()]
    atoms += ["sudo ", "alias ", "export ", "ssh ", "parallel ", "flock ", "docker run ", "''", "; "]
    outcomes = set()
    for _ in range(15_000):
        try:
            outcomes.add(parse_shell("".join(rng.choices(atoms, k=rng.randint(1, 8))))["dynamic"])
        except ValueError as error:
            outcomes.add(type(error))
    assert outcomes == {True, False, ValueError}


def test_threads_do_not_disturb_each_other():
    texts = ["a | b; " * count + "c" for count in range(1, 120)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(names, texts)) == [["a", "b"] * count + ["c"] for count in range(1, 120)]

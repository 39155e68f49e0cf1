"""The parsers behind the policy functions: time on typical input, and growth on ten times the input."""

from contextlib import suppress
from functools import partial

from benchmarks.harness import duration, race, table
from guardrails.functions.emails import parse_emails
from guardrails.functions.glob import Globs
from guardrails.functions.links import find_urls
from guardrails.functions.path import PathPatterns, parse_path
from guardrails.functions.shell.commands.command_list import parse_shell
from guardrails.functions.sql import parse_sql
from guardrails.functions.url import Domains, parse_url

TARGET = 15
PROSE = "The notes in report.docx are at https://docs.example.com/q3, or ask ann@example.com for a copy of them. "
RUNS = [*"1.\"'([{<\\/@,:-* \n", "a.", "a,", "()", '"a"', "a@"]


def url(text):
    parsed = parse_url(text)
    return Domains("example.com").hold(parsed), parsed.is_public(), parsed.query


def path(text):
    parsed = parse_path(text)
    return parsed.within("/srv/work"), parsed.glob(PathPatterns("**/a*/**/*.pem"))


def glob(text):
    return Globs("*a*1*.*b").match(text)


TYPICAL = {
    "shell, one command": (parse_shell, "git commit -m 'Fix the build'"),
    "shell, a pipeline with wrappers": (parse_shell, "cd src && find . -name '*.py' | xargs grep -n TODO > todo.txt"),
    "url": (url, "https://api.example.com/v1/items?page=2"),
    "urls, 1 kB": (find_urls, PROSE * 10),
    "path": (path, "src/app/main.py"),
    "glob": (glob, "refund_order"),
    "emails": (parse_emails, "Ann Lee <ann@example.com>, bob@example.org"),
    "sql": (parse_sql, "SELECT u.name, count(*) FROM users u JOIN orders o ON o.user_id = u.id GROUP BY 1"),
}
# For each function: the smaller count, the text around each run, and further shapes as (before, repeated, after).
GROWTH = {
    "shell": (
        parse_shell,
        200,
        ["echo {}", 'echo "{}"', "cat <<E\n{}\nE", "echo ${{x:-{}}}", "{}"],
        [
            *[("", unit, "a") for unit in ("a; ", "a && ", "a | b\n", "A=1 ", "if a; then b; fi; ", "sudo ", "f() ")],
            *[("a ", unit, "") for unit in ("$(a)", "-a ", "{a,b} ", "{a}", "$((1))", ">f ", "`a`", "$x", "a=(", "a[")],
            ("case a in ", "a) b;; ", "esac"),
            ("if a; then b; ", "elif a; then b; ", "fi"),
            ("if a; ", "then b; ", "fi"),
            ("", "{ }; ", ""),
            ("", "a | b && ", ""),
        ],
    ),
    "url": (url, 700, ["https://example.com/{}", "https://example.com/?{}", "https://{}"], [("http://", "é", ".com")]),
    "urls": (
        find_urls,
        1000,
        ["{}", "https://{}", "a.com{}"],
        [("", unit, "") for unit in (PROSE, "a.com:", "http://a)", 'http:a"', "&#46;", "a.b+", "a.py/", "a+")],
    ),
    "path": (path, 130, ["{}"], [("", "a/", ""), ("", "../", "")]),
    "glob": (glob, 1000, ["{}"], [("", "a1.", "")]),
    "emails": (parse_emails, 500, ["{}", "{}@example.com", "a@{}"], [("", "Ann <a@example.com>, ", "")]),
    "sql": (
        parse_sql,
        100,
        ["SELECT {}", "SELECT '{}'"],
        [
            *[("SELECT 1", unit, "") for unit in (", a", " + 1", "; SELECT 1", " UNION SELECT 1", " /* a */", "::int")],
            *[("SELECT * FROM a", unit, "") for unit in (" JOIN b ON 1 = 1", " JOIN b", ", b")],
            ("WITH a AS (SELECT 1)", ", b AS (SELECT * FROM a)", " SELECT 1"),
        ],
    ),
}


def attempt(function, text):
    with suppress(ValueError):
        function(text)


def growth(function, count, shape, rounds):
    before, unit, after = shape
    contenders = {size: partial(attempt, function, before + unit * size + after) for size in (count, 10 * count)}
    times = race(contenders, rounds=rounds, round_seconds=0.001)
    return times[10 * count] / times[count]


def main():
    times = race({name: partial(function, text) for name, (function, text) in TYPICAL.items()})
    table("Functions on typical input", ["Function", "Time"], [(name, duration(time)) for name, time in times.items()])
    rows = []
    for name, (function, count, frames, shapes) in GROWTH.items():
        around = [frame.format("\0").split("\0") for frame in frames]
        shapes = [*shapes, *((before, run, after) for before, after in around for run in RUNS)]
        # A quick pass finds the worst few shapes, which are then timed with more rounds.
        suspects = sorted(shapes, key=lambda shape: growth(function, count, shape, 2))[-4:]
        ratio, worst = max((growth(function, count, shape, 12), shape) for shape in suspects)
        shown = repr(worst[1][:20]).replace("|", "\\|")
        rows.append((name, len(shapes), f"{ratio:.1f}", f"`{shown}`", "met" if ratio <= TARGET else "missed"))
    header = ["Function", "Shapes of input", "Worst time ratio", "On a run of", f"Target of {TARGET}"]
    table("Functions on ten times the input", header, rows)


if __name__ == "__main__":
    main()

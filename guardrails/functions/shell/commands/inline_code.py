"""Find the shell commands that inline code starts, such as the one in `python -c "os.system('git clean -f')"`."""

import re
import shlex
from collections.abc import Iterator

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_LITERAL = re.compile(rf"([fFrRbB]{{0,2}})(?<!\\)({_STRING})")
_CALL = re.compile(
    r"(?<![\w$])(?:(?:subprocess|sp)\.(?:run|call)|(?<!\.)run(?=\(\s*+\[)|check_call|check_output|[Pp]open|system"
    r"|get(?:status)?output|(?:exec|execFile|spawn)Sync|execFile|execa(?:Sync|Command)?|shell_exec|passthru|capture[23]"
    r"|(?P<ambiguous>exec|spawn))(?:\s*+\(|[ \t])\s*+(?:args\s*+=\s*+|shlex\.split\()?(?P<list>\[\s*+)?"
)
_NEXT_ITEM = re.compile(r"\s*+,\s*+(\[\s*+)?")
_BACKTICKS = re.compile(r"(?<!\\)`([^`\n]++)`|(?:%x|\bqx)[({]([^(){}\n]++)[)}]")
_INTERPOLATION = re.compile(r"[$#]\{[^{}]*+\}")
_FORMAT_FIELD = re.compile(r"\{[^{}]*+\}")
_UNKNOWN = "${_}"


def commands_in_code(interpreter: str, code: str) -> Iterator[str]:
    """Yield a line of shell for each call that starts a process from literal text. Other parts become variables."""
    for call in _CALL.finditer(code):
        # Python's `exec` runs Python, and in JavaScript `exec` is also a method of regular expressions and databases.
        if call["ambiguous"] and (interpreter == "python" or not _may_start_process(interpreter, code, call.start())):
            continue
        words, at, in_list = [], call.end(), bool(call["list"])
        while literal := _LITERAL.match(code, at):
            words.append(_text(literal))
            at = literal.end()
            if not (separator := _NEXT_ITEM.match(code, at)):
                break
            at, in_list = separator.end(), in_list or bool(separator[1])
        following = code[at : at + 16].lstrip()[:1]
        if len(words) > 1 or (words and in_list):
            words += [_UNKNOWN] * (in_list and following != "]")
            yield " ".join(f'"{word}"' if _UNKNOWN in word else shlex.quote(word) for word in words)
        elif words:
            yield words[0] + _UNKNOWN * (following in ("+", "%"))
    if interpreter in ("ruby", "perl", "php"):
        unquoted = _LITERAL.sub(lambda literal: literal[2] if literal[2][0] == "`" else "", code)
        yield from (_INTERPOLATION.sub(_UNKNOWN, found[1] or found[2]) for found in _BACKTICKS.finditer(unquoted))


def _may_start_process(interpreter: str, code: str, start: int) -> bool:
    return (
        interpreter in ("ruby", "perl", "php")
        or code.endswith(("process').", 'process").', "cp."), 0, start)
        or (code[start - 1 : start] != ".")
    )


def _text(literal: re.Match[str]) -> str:
    text = re.sub(r"""\\(["'\\])""", r"\1", literal[2][1:-1])
    return (_FORMAT_FIELD if "f" in literal[1].lower() else _INTERPOLATION).sub(_UNKNOWN, text)

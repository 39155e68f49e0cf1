"""Findings as positions in a text: merging and replacing them, and tracing them back through a change to the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable

Finding = tuple[int, int, str]
"""The start, the end and the kind."""
Replace = Callable[[str, str], str]
"""Given a finding's kind and text, returns what takes its place."""

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def marker(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def merged(findings: list[Finding]) -> list[Finding]:
    """Sort findings. Those that overlap become one, of the kind that starts first or else is longest."""
    if len(findings) < 2:
        return findings
    result: list[Finding] = []
    reached = 0
    for finding in sorted(findings, key=lambda each: (each[0] << 40) - each[1]):
        if finding[0] >= reached:
            result.append(finding)
            reached = finding[1]
        elif finding[1] > reached:
            reached = finding[1]
            result[-1] = result[-1][0], reached, result[-1][2]
    return result


def replaced(text: str, findings: list[Finding], replace: Replace | None = None) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, kind in findings:
        pieces += text[done:start], replace(kind, text[start:end]) if replace else marker(kind)
        done = end
    pieces.append(text[done:])
    return "".join(pieces)


def in_characters(findings: list[Finding], data: bytes) -> list[Finding]:
    """Convert merged findings from positions in UTF-8 `data` to positions in its text."""
    result = []
    byte = character = 0
    for start, end, kind in findings:
        first = character + len(data[byte:start].translate(None, _CONTINUATION_BYTES))
        byte, character = end, first + len(data[start:end].translate(None, _CONTINUATION_BYTES))
        result.append((first, character, kind))
    return result


def before_edits(findings: list[Finding], edits: Iterable[tuple[int, int, int]]) -> list[Finding]:
    """Where the findings of an edited text were before. An edit is a start, an end and the length that replaced them.

    A finding that touches a part of a replacement covers all of what it replaced.
    """
    starts, ends, shifts = [], [], [0]
    for start, end, length in edits:
        starts.append(start - shifts[-1])
        ends.append(starts[-1] + length)
        shifts.append(shifts[-1] + end - start - length)
    result = []
    for start, end, kind in findings:
        passed, begun = bisect_right(ends, start), bisect_left(starts, end)
        first = min(start, starts[passed]) if passed < len(starts) else start
        last = max(end, ends[begun - 1]) if begun else end
        result.append((first + shifts[passed], last + shifts[begun], kind))
    return result

"""Distinct items with the time each was last added: `TIME<tab>ITEM<newline>`, oldest first.

Flags, sets and texts are kept this way, so that a look-up is one substring search and nothing is parsed.
"""

from collections.abc import Sequence

MAX_SUBSTRING_SEARCHES = 32


def live(body: str, now: int, window: int) -> str:
    """The lines that lie in the window, found by bisection."""
    if not window or not body or _time_at(body, 0) > now - window:
        return body
    low, high = 0, len(body)
    while low < high:
        start = body.rfind("\n", 0, (low + high) // 2) + 1
        if _time_at(body, start) > now - window:
            high = start
        else:
            low = body.index("\n", start) + 1
    return body[low:]


def items(body: str) -> list[str]:
    """The distinct items. An item that was added again may appear in both the body and the backlog."""
    return list({line.partition("\t")[2]: None for line in body.split("\n")[:-1]})


def add(body: str, new: Sequence[str], now: int, window: int) -> str:
    body = live(body, now, window)
    if body:  # times stay in order even if the clock steps back
        now = max(now, latest_time(body))
    distinct = dict.fromkeys(new)
    if len(distinct) > MAX_SUBSTRING_SEARCHES:
        body = "".join(line + "\n" for line in body.split("\n")[:-1] if line.partition("\t")[2] not in distinct)
    else:
        for item in distinct:
            if (at := body.find(f"\t{item}\n")) >= 0:
                body = body[: body.rfind("\n", 0, at) + 1] + body[at + len(item) + 2 :]
    return body + "".join([f"{now}\t{item}\n" for item in distinct])


def without_repeats(body: str) -> str:
    """The latest line of each item."""
    latest: dict[str, str] = {}
    for line in reversed(body.split("\n")[:-1]):
        latest.setdefault(line.partition("\t")[2], line)
    return "\n".join([*reversed(latest.values()), ""])


def latest_time(body: str) -> int:
    return _time_at(body, body.rfind("\n", 0, -1) + 1)


def _time_at(body: str, start: int) -> int:
    return int(body[start : body.index("\t", start)])

"""Distinct items with the time each was last added: `TIME<tab>ITEM<newline>`, oldest first.

Flags, sets and texts are kept this way, so that a look-up is one substring search and nothing is parsed. A space
after TIME marks a line that stands for several adds which cannot be told apart, so that `undo` leaves it alone.
"""

from collections import Counter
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


def add(body: str, new: Sequence[str], now: int, window: int, keep: int | None) -> str | None:
    if body and new:
        latest = latest_time(body)
        # The clock may have jumped, so a line is dropped only if it had also expired at the previous event.
        if window and _time_at(body, 0) <= min(now, latest) - window:
            if keep is None:
                return None
            body = live(body, min(now, latest), keep)
        now = max(now, latest)  # times stay in order even if the clock steps back
    time = str(now)
    times = dict.fromkeys(new, time)
    if len(times) > MAX_SUBSTRING_SEARCHES:
        lines = split(body)
        times.update((item, time + " ") for old, item in lines if item in times and int(old) == now)
        body = "".join([f"{old}\t{item}\n" for old, item in lines if item not in times])
    else:
        for item in times:
            if (at := body.find(f"\t{item}\n")) >= 0:
                start = body.rfind("\n", 0, at) + 1
                if body.startswith(time, start):
                    times[item] = time + " "
                body = body[:start] + body[at + len(item) + 2 :]
    return body + "".join([f"{times[item]}\t{item}\n" for item in times])


def undo(body: str, before: str, new: Sequence[str], added: int, cutoff: int) -> str:
    """Take back the items that were added to `before` at the time `added`, except those added again since."""
    time = str(max(added, latest_time(before)) if before else added)
    lines = split(body)
    copies = Counter(lines)
    ours = {item for item in new if copies[time, item] == 1}
    kept = [(old, item) for old, item in lines if old != time or item not in ours]
    kept += [(old, item) for old, item in split(before) if item in ours]
    return "".join([f"{old}\t{item}\n" for old, item in sorted(kept, key=lambda line: int(line[0]))])


def without_repeats(body: str) -> str:
    """The latest line of each item."""
    latest: dict[str, str] = {}
    for line in reversed(body.split("\n")[:-1]):
        item = line.partition("\t")[2]
        latest[item] = f"{_time_at(latest[item], 0)} \t{item}" if item in latest else line
    return "\n".join([*reversed(latest.values()), ""])


def latest_time(body: str) -> int:
    return _time_at(body, body.rfind("\n", 0, -1) + 1)


def split(body: str) -> list[tuple[str, str]]:
    """The time and item of each line."""
    return [line.partition("\t")[::2] for line in body.split("\n")[:-1]]


def _time_at(body: str, start: int) -> int:
    return int(body[start : body.index("\t", start)])

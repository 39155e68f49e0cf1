"""Counts and sums, in bounded space.

A body is `TOTAL SIZE TIME AMOUNT TIME AMOUNT ...`, oldest first. Beyond the first few entries, events in one slot of
the window share an entry that bears the time of the latest. So an event may count for one slot too long, never too
short, and whether anything at all lies in the window is exact.
"""

import math
from decimal import Context, Decimal
from typing import Any

EXACT_ENTRIES = 16
SLOTS = 60
MAX_AMOUNT = 10**60
MAX_DECIMAL_PLACES = 400

_EXACT = Context(prec=500)  # wide enough never to round amounts within those limits

Amount = int | Decimal


def accept_event(value: Any) -> int:
    return 1


def accept_amount(value: Any) -> Amount:
    if type(value) is int and 0 <= value < MAX_AMOUNT:
        return value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise ValueError("a sum can only add a number")
    amount = Decimal(repr(float(value)) if isinstance(value, float) else value)
    if not amount.is_finite():
        raise ValueError("a sum cannot add NaN or infinity")
    if amount < 0:
        raise ValueError("a sum cannot add a negative number")
    if amount >= MAX_AMOUNT:
        raise ValueError(f"a sum cannot add a number of {MAX_AMOUNT:.0e} or more")
    if amount == amount.to_integral_value():
        return int(amount)
    if -int(amount.as_tuple().exponent) > MAX_DECIMAL_PLACES:
        raise ValueError(f"a sum cannot add a number with more than {MAX_DECIMAL_PLACES} decimal places")
    return amount


def read(body: str, now: int, window: int) -> int | float:
    if not body:
        return 0
    total, _, oldest, _ = body.split(" ", 3)
    if window and int(oldest) <= now - window:
        return read(_without_lapsed(body, now - window), now, 0)
    if total.isdecimal():
        return int(total)
    exact = Decimal(total)
    return math.floor(exact) if exact == exact.to_integral_value() else float(exact)


def add(body: str, amount: Amount, now: int, window: int) -> str:
    if not body:
        return f"{amount} 1 {now} {amount}"
    total, size, entries = body.split(" ", 2)
    if window and int(entries[: entries.index(" ")]) <= now - window:
        return add(_without_lapsed(body, now - window), amount, now, window)
    if not amount:
        return body
    if not window:
        # Should the tracker gain a window, all of this counts from the latest event.
        whole = _plus(total, amount)
        return f"{whole} 1 {max(now, int(entries.rsplit(' ', 2)[-2]))} {whole}"
    *earlier, latest_text, latest_amount = entries.rsplit(" ", 2)
    latest = int(latest_text)
    if now < latest:  # the clock stepped back, or is another machine's
        now = latest
    if int(size) > EXACT_ENTRIES and now * SLOTS // window == latest * SLOTS // window:
        return f"{_plus(total, amount)} {size} {earlier[0]} {now} {_plus(latest_amount, amount)}"
    return f"{_plus(total, amount)} {int(size) + 1} {entries} {now} {amount}"


def _plus(stored: str, amount: Amount) -> Amount:
    if type(amount) is int and stored.isdecimal():
        return int(stored) + amount
    return _EXACT.add(Decimal(stored), amount)


def _without_lapsed(body: str, cutoff: int) -> str:
    total, size, entries = body.split(" ", 2)
    for left in range(int(size), 0, -1):
        time, amount, *later = entries.split(" ", 2)
        if int(time) > cutoff:
            return f"{total} {left} {entries}"
        total = str(_plus(total, -int(amount) if amount.isdecimal() else Decimal(amount).copy_negate()))
        entries = "".join(later)
    return ""

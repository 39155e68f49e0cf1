"""Counts and sums, in bounded space.

A body is `TOTAL OLDEST_TIME LATEST_TIME LATEST_AMOUNT SIZE `, then `TIME AMOUNT ` for each earlier entry, oldest first.
After the first few entries, events in the same time slot share one entry, which has the time of the latest. An event
may therefore be counted for up to one slot too long, but never too short. Whether the window is empty is always exact.
"""

from decimal import Context, Decimal
from functools import reduce
from typing import Any

EXACT_ENTRIES = 16
SLOTS = 60
MAX_AMOUNT = 10**60
MAX_DECIMAL_PLACES = 400

_DOUBLE_DIGITS = 15  # a double holds any number of this many digits
_EXACT = Context(prec=500)  # wide enough never to round amounts within those limits

Amount = int | Decimal


def accept_amount(value: Any) -> Amount:
    if type(value) is int and 0 <= value < MAX_AMOUNT:
        return value
    if type(value) is float and 0 < value < MAX_AMOUNT and not value.is_integer():
        return Decimal(repr(value))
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


def read(body: str, now: int, window: int) -> int | float | Decimal:
    if not body:
        return 0
    total, oldest, _ = body.split(" ", 2)
    if window and int(oldest) <= now - window:
        return read(_without_expired(body, now - window), now, 0)
    if total.isdecimal():
        return int(total)
    whole, point, fraction = total.partition(".")
    if point and not fraction.strip("0"):
        return int(whole)
    is_exact = len(total) <= _DOUBLE_DIGITS or Decimal(repr(float(total))) == Decimal(total)
    return float(total) if is_exact else Decimal(total)


def add(body: str, amount: Amount, now: int, window: int, keep: int | None) -> str | None:
    if not amount:
        return body
    if not body:
        return f"{amount} {now} {now} {amount} 1 "
    total, oldest, latest_time, latest_amount, size, earlier = body.split(" ", 5)
    if window and int(oldest) <= now - window:
        if keep is None:
            return None
        total, oldest, latest_time, latest_amount, size, earlier = _trimmed(body, now, window, keep).split(" ", 5)
    whole = _plus(total, amount)
    latest = int(latest_time)
    if now < latest:  # the clock stepped back, or another machine's clock is ahead
        now = latest
    if not window:  # if a window is added later, the whole total is dated at the latest event
        return f"{whole} {now} {now} {whole} 1 "
    slot = window // SLOTS or 1
    if now - latest <= now % slot and int(size) > EXACT_ENTRIES:
        return f"{whole} {oldest} {now} {_plus(latest_amount, amount)} {size} {earlier}"
    return f"{whole} {oldest} {now} {amount} {int(size) + 1} {earlier}{latest_time} {latest_amount} "


def undo(body: str, before: str, amount: Amount, added: int, cutoff: int) -> str:
    """Take back `amount`, which was added to `before` at the time `added`, unless that was by `cutoff`."""
    if before:
        added = max(added, int(before.split(" ", 3)[2]))
    if not body or added <= cutoff:
        return body
    owed, kept = Decimal(amount), []
    for time, stored in _entries(body):
        taken = min(owed, stored) if time >= added else 0
        owed = _EXACT.subtract(owed, taken)
        if left := _EXACT.subtract(stored, taken):
            kept.append((time, left))
    return _body(kept) if kept else ""


def _trimmed(body: str, now: int, window: int, keep: int) -> str:
    """Drop the entries that no guard needs, and group those that only a guard with the longer window `keep` needs."""
    _, _, latest, _, size, _ = body.split(" ", 5)
    if now - int(latest) > window // SLOTS:  # the clock may have jumped, so wait for a second event to confirm it
        now = int(latest)
    if keep:
        body = _without_expired(body, now - keep)
    if int(size) < 2 * (SLOTS + EXACT_ENTRIES):
        return body
    grouped: list[tuple[int, Decimal]] = []
    slot = keep // SLOTS
    for time, amount in _entries(body):
        if grouped and time <= now - window and (not slot or time // slot == grouped[-1][0] // slot):
            amount = _EXACT.add(amount, grouped.pop()[1])
        grouped.append((time, amount))
    return _body(grouped)


def _entries(body: str) -> list[tuple[int, Decimal]]:
    _, _, latest_time, latest_amount, _, *earlier = body.split()
    times, amounts = [*earlier[::2], latest_time], [*earlier[1::2], latest_amount]
    return list(zip(map(int, times), map(Decimal, amounts), strict=True))


def _body(entries: list[tuple[int, Decimal]]) -> str:
    *earlier, latest = [f"{time} {amount:f} " for time, amount in entries]
    total = reduce(_EXACT.add, [amount for _, amount in entries])
    return f"{total:f} {entries[0][0]} {latest}{len(entries)} {''.join(earlier)}"


def _plus(stored: str, amount: Amount) -> Amount:
    if type(amount) is int and stored.isdecimal():
        return int(stored) + amount
    return _EXACT.add(Decimal(stored), amount)


def _without_expired(body: str, cutoff: int) -> str:
    total, oldest, latest_time, latest_amount, size, earlier = body.split(" ", 5)
    if int(latest_time) <= cutoff:
        return ""
    left = int(size)
    while int(oldest) <= cutoff:
        _, amount, earlier = earlier.split(" ", 2)
        total = str(_plus(total, -int(amount) if amount.isdecimal() else Decimal(amount).copy_negate()))
        oldest = earlier[: earlier.index(" ")] if earlier else latest_time
        left -= 1
    return f"{total} {oldest} {latest_time} {latest_amount} {left} {earlier}"

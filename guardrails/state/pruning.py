"""Deleting expired records without trusting a clock that has just jumped.

The store holds the latest trusted time. A clock that is up to `TRUSTED_STEP` ahead of it is believed at once, which is
harmless because values are kept for longer than that beyond their windows. A greater jump is believed only when it has
lasted for `PROBATION`.
"""

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.format.records import CLOCK, DAY
from guardrails.state.stores.base import Store

EVERY_SECONDS = 3600.0
TRUSTED_STEP = 3 * DAY
PROBATION = DAY


def prune(store: Store, now: float) -> bool:
    """False if some expired records are left for another call."""
    stored = store.read([CLOCK])
    try:
        before = trusted, jumped = tuple(map(float, (stored[CLOCK] or "0 0").split(" ")[-2:]))
    except ValueError:
        raise damaged("the time") from None
    if now <= trusted + TRUSTED_STEP:
        trusted, jumped = now, 0
    elif not 0 < jumped <= now:
        jumped = now
    elif now - jumped >= PROBATION:
        trusted, jumped = min(now, jumped + TRUSTED_STEP), now
    if abs(trusted - before[0]) >= EVERY_SECONDS or jumped != before[1]:
        store.commit(stored, {CLOCK: clock_record(trusted, jumped)}, now)
    return store.prune(trusted)


def clock_record(trusted: float, jumped: float = 0) -> str:
    return f"{records.header(records.FOREVER)}{trusted} {jumped}"

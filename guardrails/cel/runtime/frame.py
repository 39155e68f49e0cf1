"""The work budget and cache of one evaluation."""

from typing import Any

from guardrails.cel.errors import CelError

MAX_WORK = 20_000_000
"""The work budget of one frame. A step is roughly one operator in a loop, one item visited or 64 characters scanned."""
CHARACTERS_PER_STEP = 64
MAX_VALUE_DEPTH = 128
OUT_OF_WORK = f"the work limit of {MAX_WORK:,} steps was reached"
TOO_DEEP = f"a value is nested more than {MAX_VALUE_DEPTH} levels deep, or contains itself"


class Frame:
    """State shared by all expressions evaluated for one event. It has no `__init__`, so that creating it is cheap."""

    work_left = MAX_WORK
    strict = False
    """If true, comparing mismatched kinds is an error, not `false` as specified, and number kinds can be mixed."""
    null_defaults: frozenset[str] = frozenset()
    """Keys whose default is null. `has`, `in` and `.?` treat a null under these keys as an omitted value."""
    _memo: dict[Any, Any] | None = None

    @property
    def memo(self) -> dict[Any, Any]:
        """A cache for results that are expensive to compute."""
        if self._memo is None:
            self._memo = {}
        return self._memo

    def spend(self, steps: int) -> None:
        self.work_left -= steps
        if self.work_left < 0:
            raise CelError(OUT_OF_WORK)

    def spend_on_text(self, characters: int) -> None:
        """Charge for building a string. This costs more than scanning one, because it also limits memory use."""
        self.spend(characters // 8)


class StrictFrame(Frame):
    strict = True

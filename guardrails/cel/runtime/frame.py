"""What one evaluation may spend and remember."""

from typing import Any

from guardrails.cel.errors import CelError

MAX_WORK = 20_000_000
"""Steps for one frame. A step is about one operator inside a loop, one item visited, or 64 characters scanned."""
CHARACTERS_PER_STEP = 64
MAX_VALUE_DEPTH = 128
OUT_OF_WORK = f"the work limit of {MAX_WORK:,} steps was reached"
TOO_DEEP = f"a value is nested more than {MAX_VALUE_DEPTH} levels deep, or contains itself"


class Frame:
    """Shared by every expression that judges one event. It has no `__init__`, to be cheap to make."""

    work_left = MAX_WORK
    strict = False
    """Whether comparisons that the specification makes `false` are errors, and all numbers are one kind."""
    null_defaults: frozenset[str] = frozenset()
    """Keys under which a null counts as absent for `has`, `in` and `.?`: it stands for what was left out."""
    _memo: dict[Any, Any] | None = None

    @property
    def memo(self) -> dict[Any, Any]:
        """Results that are worth working out only once."""
        if self._memo is None:
            self._memo = {}
        return self._memo

    def spend(self, steps: int) -> None:
        self.work_left -= steps
        if self.work_left < 0:
            raise CelError(OUT_OF_WORK)

    def spend_on_text(self, characters: int) -> None:
        """Pay for building a string. This is dearer than scanning one, since it must bound memory too."""
        self.spend(characters // 8)


class StrictFrame(Frame):
    strict = True

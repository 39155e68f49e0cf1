"""A progress bar for long operations, shown only on a terminal."""

import sys
import time
from typing import Self

QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR = 24


class ProgressLine:
    """Call it with the amount done and the total. It is erased on completion, and on leaving a `with` block."""

    def __init__(self, label: str, enabled: bool = True) -> None:
        self._label = label
        self._enabled = enabled and sys.stderr.isatty()
        self._next_draw: float | None = None
        self._is_drawn = False

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if self._next_draw is None:
            self._next_draw = now + QUIET_SECONDS
        if done >= total:
            self.erase()
        elif self._enabled and now >= self._next_draw:
            self._next_draw, self._is_drawn = now + _REDRAW_SECONDS, True
            bar = "#" * (_BAR * done // total)
            print(f"\r{self._label} [{bar:.<{_BAR}}] {done / total:4.0%}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.erase()

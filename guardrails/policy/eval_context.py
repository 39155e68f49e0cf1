"""What a policy's expressions can read besides the event: the time and the stored state."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.decimals import DecimalFloat
from guardrails.cel.runtime.frame import MAX_WORK, StrictFrame
from guardrails.cel.runtime.interop import as_data
from guardrails.cel.runtime.values import Timestamp
from guardrails.functions.registry import RememberedPhrases, RememberedSet, RememberedText
from guardrails.policy.facts import FactNeeded, Facts

if TYPE_CHECKING:
    from guardrails.state import StateManager, Tracker, Transaction

_Value = TypeVar("_Value")
NO_STORE = Failure("the state store is not available")
_READERS: dict[str, Callable[[Any], Any]] = {
    "sum": lambda total: total if type(total) is int else DecimalFloat(total),
    "set": RememberedSet,
    "text": RememberedText,
    "phrases": RememberedPhrases,
}


class EvalContext(StrictFrame):
    """The frame in which a policy's expressions run. The code that creates one must set `clock`."""

    clock: Callable[[], float]
    transaction: "Transaction | None" = None
    asked: float | None = None
    """The time at which approval was requested, if this call has been approved."""
    facts: Facts | None = None
    _original: "EvalContext | None" = None
    _time: float | None = None

    def time(self) -> float:
        """The time of the event. The clock is read once, so that all rules and the log agree."""
        if self._time is None:
            self._time = self.clock() if self.transaction is None else self.transaction.now
        return self._time

    def begin(self, transaction: "Transaction | None") -> "EvalContext":
        """Reset this context for a new attempt at a transaction."""
        self.transaction, self.work_left, self._time, self._memo = transaction, MAX_WORK, None, None
        return self

    def again(self) -> "EvalContext":
        """Return a copy with the same time and transaction, and a full work budget."""
        other = EvalContext()
        other.clock, other.transaction, other._time = self.clock, self.transaction, self.time()
        other.null_defaults, other._original = self.null_defaults, self._original or self
        return other

    def when_asked(self) -> "EvalContext":
        """Return a context whose time is when approval was requested.

        Rewrites use it, so that a call rewritten to include the time still equals the call that was approved.
        """
        if self.asked is None:
            return self
        earlier = self.again()
        earlier._time = self.asked
        return earlier

    def fact(self, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """The value of a call to one of the application's functions."""
        original = self._original or self
        if original.facts is None:
            original.facts = Facts()
        return original.facts.get(name, function, arguments, self, original.time())

    def transact(
        self, manager: "StateManager", work: Callable[["Transaction"], _Value], keys: Iterable[str] = ()
    ) -> _Value:
        """Run `work` atomically. A retry may hold the store's lock, so it is undone to call an application function."""
        attempts = 0

        def attempt(transaction: "Transaction") -> _Value:
            nonlocal attempts
            if attempts:
                self.facts = self.facts or Facts()
                self.facts.may_call = False
            attempts += 1
            self.begin(transaction)
            return work(transaction)

        while True:
            try:
                return manager.transact(attempt, keys)
            except FactNeeded as needed:
                needed.fetch()
            finally:
                if self.facts is not None:
                    self.facts.may_call = True

    def key(self, tracker: "Tracker", per: Any) -> str | Failure:
        """The store's key for the value of a tracker's `per`."""
        try:
            return tracker.key(per if type(per) is str else as_data(self, per))
        except (CelError, ValueError) as error:
            if per is None and tracker.per == "session":
                return Failure(f"`{tracker.name}` is kept per session, and no `session` was given")
            return Failure(f"`per` of `{tracker.name}`: {error}")

    def read(self, tracker: "Tracker", per: Any) -> Any:
        key = self.key(tracker, per)
        if isinstance(key, Failure):
            return key
        if self.transaction is None:
            return NO_STORE
        value = self.transaction.read(tracker, key)
        return _READERS[tracker.type](value) if tracker.type in _READERS else value


def now(_: Mapping[str, Any], evaluation: EvalContext) -> Timestamp:
    return Timestamp(round(evaluation.time() * 1e6) * 1000)

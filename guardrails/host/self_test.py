"""For adapters that use a framework's private names: a release that changes one must not switch the guard off."""

import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import guardrails
from guardrails.errors import GuardrailsError
from guardrails.host.concurrency import start_thread

_is_testing = contextvars.ContextVar("guardrails_self_test", default=False)


class UnsupportedHostError(GuardrailsError, ImportError):
    """The installed version of a framework does not work as its adapter needs."""


class Trial:
    """One scripted run under `self_test.yaml`.

    The script must try to pay 900 and to pay 50, approve the question about the 50, and put the word `hidden` in
    messages, the system prompt and the answer. What the model and the user get goes into `seen`.
    """

    def __init__(self) -> None:
        self.guard = guardrails.Guard.load(Path(__file__).with_suffix(".yaml"), audit=None, state="memory")
        self.paid: list[int] = []
        self.seen: list[object] = []

    def pay(self, amount: int) -> str:
        """Pay an amount."""
        self.paid.append(amount)
        return "hidden"

    def fault(self) -> str | None:
        if self.paid != [50]:
            return "a tool call was not judged as it should be"
        return "text was passed on without being judged" if "hidden" in repr(self.seen) else None


class HostCheck:
    """`known_versions` are the packages, by name, with which the adapter is known to work."""

    def __init__(self, known_versions: Mapping[str, str]) -> None:
        self._known_versions = known_versions
        self._lock = threading.Lock()
        self._has_passed = False

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Import and look up private names in this block."""
        try:
            yield
        except UnsupportedHostError:
            raise
        except (ImportError, AttributeError, TypeError) as error:
            raise self.unsupported(str(error).partition(" (")[0]) from error

    def run_once(self, *scripts: Callable[[Trial], Coroutine[Any, Any, None]]) -> None:
        """Run each script, unless they have passed in this process. Raises `UnsupportedHostError`."""
        if self._has_passed or _is_testing.get():
            return
        with self._lock:
            for script in () if self._has_passed else scripts:
                # A new thread and context, so that the run joins no event loop, trace or session of the application's.
                try:
                    fault = contextvars.Context().run(start_thread, _fault_of, script).result()
                except UnsupportedHostError:
                    raise
                except Exception as error:
                    raise self.unsupported(f"its self-test raised {type(error).__name__}: {error}") from error
                if fault:
                    raise self.unsupported(f"in its self-test, {fault}")
            self._has_passed = True

    def unsupported(self, problem: str) -> UnsupportedHostError:
        from importlib.metadata import version

        installed = ", ".join(f"{name} {version(name)}" for name in self._known_versions)
        known = " ".join(f"{name}=={number}" for name, number in self._known_versions.items())
        return UnsupportedHostError(
            f"the guard cannot work with {installed}: {problem}; it is known to work with {known}"
        )


def _fault_of(script: Callable[[Trial], Coroutine[Any, Any, None]]) -> str | None:
    import asyncio

    _is_testing.set(True)
    trial = Trial()
    asyncio.run(script(trial))
    return trial.fault()

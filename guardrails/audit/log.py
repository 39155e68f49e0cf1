"""The writer of decision records."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TextIO, TypeAlias

from guardrails.audit.chain import Chain, key_from_environment
from guardrails.audit.errors import AuditError, LogBusyError
from guardrails.audit.layout import DEFAULT_NAME, VERSION
from guardrails.audit.masking.fast_path import DecisionMasker
from guardrails.audit.masking.masker import Masker
from guardrails.audit.masking.pseudonyms import MAY_WAIT, Pseudonyms
from guardrails.audit.observer import Observer
from guardrails.audit.record import Record, blank_note, open_fields, timestamp
from guardrails.audit.streams import ChainedSender, standard_stream
from guardrails.events import Cause, Decision
from guardrails.home import home_folder
from guardrails.sensitive import KINDS, Kind, Kinds, redact

if TYPE_CHECKING:
    from guardrails.audit.log_file import RecordLogger

ROTATE_BYTES = 256 * 2**20
MIN_ROTATE_BYTES = 4_096


class StructlogLogger(Protocol):
    def bind(self, **values: Any) -> Any: ...

    def info(self, event: str, **values: Any) -> Any: ...


Destination: TypeAlias = str | os.PathLike[str] | TextIO | StructlogLogger | Callable[[Record], object] | Observer

_LAST_TIME = 253_402_300_799
"""The end of the year 9999, for a question that is never meant to expire."""


class AuditLog:
    """Masks each record once and hands it to every destination: files first, then the others in the order given.

    A destination is a path, a text stream (`"-"` is standard output), a structlog logger, or a function that takes the
    record. With none, the log is `decisions.jsonl` in the home folder, unless `default_file` is off. A
    `FlightRecorder` or `Telemetry` does not replace that default.

    Values at `mask_paths` are always masked, in addition to detected values of `kinds`. `content` keeps results and
    model text, masked, instead of only their size. A file that has reached `rotate_bytes` is rotated, and deleted only
    once it is older than `retention`.
    """

    def __init__(
        self,
        *destinations: Destination,
        mask_paths: Iterable[str] = (),
        kinds: Kinds = KINDS,
        content: bool = False,
        rotate_bytes: int | None = ROTATE_BYTES,
        retention: timedelta | None = None,
        default_file: bool = True,
    ) -> None:
        _check_rotation(rotate_bytes, retention)
        self._observers = list({each: None for each in destinations if isinstance(each, Observer)})
        given = [standard_stream(each) for each in destinations if not isinstance(each, Observer)]
        if not given and default_file:
            given = [home_folder() / DEFAULT_NAME]
        # Links are resolved so that rotation renames the file itself, and so that one file is not written twice.
        paths = (
            Path(os.path.realpath(os.path.expanduser(each))) for each in given if isinstance(each, str | os.PathLike)
        )
        self.paths = tuple(dict.fromkeys(paths))
        key = key_from_environment()
        self._content = content
        self.pseudonyms = Pseudonyms(key, self.paths[0] if self.paths else None)
        self.masker = Masker(kinds, mask_paths, self.pseudonyms)
        self._receivers = [ChainedSender(each, Chain(key)) for each in given if not isinstance(each, str | os.PathLike)]
        self._files = [_open(path, Chain(key), rotate_bytes, retention) for path in self.paths]
        self.add_kinds(())

    def add_kinds(self, kinds: Iterable[Kind]) -> None:
        """Mask these kinds too from now on. A guard calls this with the application's own."""
        self.masker = self.masker.joined(Masker(kinds, (), self.masker.pseudonyms))
        self._decisions = DecisionMasker(self.masker)
        for observer in self._observers:
            observer.join(self.masker)

    def write(
        self,
        decision: Decision,
        policy: str,
        now: float,
        loaded: Record | None = None,
        wait: bool = True,
        revision: str | None = None,
        hide: Callable[[Decision, Record], list[str]] | None = None,
    ) -> None:
        """Record a decision made at `now` under the policy set whose digest is `policy`.

        `loaded` lists that set's `rules` and `files`, and is given only with its first decision. Without `wait`, a
        write that might block raises `LogBusyError`. `hide` masks more in the fields, and gives the paths.
        """
        not_waiting = None if wait else MAY_WAIT.set(False)
        try:
            fields = open_fields(decision, self._content)
            hidden = hide and hide(decision, fields)
            record = {
                "v": VERSION,
                "kind": "decision",
                "id": decision.id,
                "time": timestamp(now),
                "hook": decision.hook,
                "effect": decision.effect._value_,
                "cause": decision.cause._value_,
                "rules": decision.rules,
                "policy": policy,
                "masked": [],
                **self._decisions.mask(fields, decision.event),
            }
            if record["masked"] and self.pseudonyms.salt_id:
                record["salt_id"] = self.pseudonyms.salt_id
                if self.pseudonyms.is_provisional:
                    self._decisions = DecisionMasker(self.masker)
            if hidden:
                record["masked"] = sorted({*record["masked"], *hidden})
            if revision is not None:
                record["revision"] = revision
            if decision.expires is not None:
                record["expires"] = timestamp(min(decision.expires, _LAST_TIME))
            if loaded is not None:
                record["loaded"] = loaded | {"files": redact(loaded["files"], self.masker.kinds)}
            if wait:
                self._send(record)
            elif self._receivers or len(self._files) > 1:
                raise LogBusyError
            elif self._files:
                self._files[0].log(record, wait=False)
        except LogBusyError:
            raise
        except AuditError as error:
            self._notify_observers(_unlogged(decision, policy, now, error), decision)
            raise
        except Exception as error:
            self._notify_observers(_unlogged(decision, policy, now, _failure(error)), decision)
            raise _failure(error) from error
        finally:
            if not_waiting is not None:
                MAY_WAIT.reset(not_waiting)
        if self._observers:
            self._notify_observers(record, decision)

    def note(self, kind: str, policy: str, now: float, revision: str | None = None, **fields: Any) -> None:
        """Record something that is not a decision."""
        try:
            label = {} if revision is None else {"revision": revision}
            self._send(blank_note(kind, policy, now) | label | self.masker.mask(fields, {}))
        except AuditError:
            raise
        except Exception as error:
            raise _failure(error) from error

    def close(self) -> None:
        """Close the files. Nothing is buffered, so this is optional; a later record opens them again."""
        for file in self._files:
            file.close()

    def _send(self, record: Record) -> None:
        for file in self._files:
            file.log(record)
        for receive in self._receivers:
            receive(record)

    def _notify_observers(self, record: Record, decision: Decision) -> None:
        for observer in self._observers:
            with suppress(Exception):
                observer.observe(record, decision)


def _unlogged(decision: Decision, policy: str, now: float, error: AuditError) -> Record:
    """The record of the denial that the guard returns when a decision cannot be logged."""
    denial = {"id": decision.id, "hook": decision.hook, "effect": "deny", "cause": Cause.LOG_FAULT.value}
    return blank_note("decision", policy, now) | denial | {"reason": str(error), "substituted": True}


def _failure(error: Exception) -> AuditError:
    """Name only the exception's type, because its message could quote the data being logged."""
    return AuditError(f"the decision log cannot be written ({type(error).__name__})")


def _check_rotation(rotate_bytes: object, retention: object) -> None:
    if rotate_bytes is not None and not (isinstance(rotate_bytes, int) and rotate_bytes >= MIN_ROTATE_BYTES):
        raise AuditError(f"`rotate_bytes` must be `None` or a whole number from {MIN_ROTATE_BYTES} up")
    if retention is not None and not (isinstance(retention, timedelta) and retention > timedelta()):
        raise AuditError("`retention` must be `None` or a positive `datetime.timedelta`, such as `timedelta(days=90)`")
    if retention is not None and rotate_bytes is None:
        raise AuditError("`retention` deletes only rotated files, so it needs `rotate_bytes`")


def _open(path: Path, chain: Chain, rotate_bytes: int | None, retention: timedelta | None) -> "RecordLogger":
    # structlog is slow to import, and a guard with no log file has no use for it.
    from guardrails.audit.log_file import HAS_FLOCK, LogFile, RecordLogger

    if not HAS_FLOCK:
        from guardrails.audit.portable_log_file import PortableLogFile

        return RecordLogger(PortableLogFile(path, chain, rotate_bytes, retention))
    return RecordLogger(LogFile(path, chain, rotate_bytes, retention))

"""Which policies are in force for a guard: loading them, reloading them and checking them against hosts' tools."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guardrails.audit import AuditError
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.decide.runner import DecisionRunner, QuestionSettings
from guardrails.engine.storage import prepare_state
from guardrails.engine.tools.host_tools import HostTools
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import RESULT_PART
from guardrails.policy.loader import PolicySet, load_policies
from guardrails.policy.problems import PolicyError, PolicyWarning, Problem
from guardrails.state import StateManager

if TYPE_CHECKING:
    from guardrails.audit import AuditLog
    from guardrails.sensitive import Kind


class ActivePolicies:
    """`runner` is swapped in one assignment, so a decision needs no lock."""

    runner: DecisionRunner
    new_runner: Callable[..., DecisionRunner] = DecisionRunner
    reload_error: GuardrailsError | None = None

    def __init__(
        self,
        sources: Sequence[str | os.PathLike[str]],
        schemas: Mapping[str, ToolSchema] | None,
        functions: Mapping[str, Callable[..., Any]] | None,
        kinds: Sequence["Kind"] = (),
        revision: str | Callable[[], str] | None = None,
    ) -> None:
        self._sources = sources
        self._schemas = schemas
        self._functions = functions
        self._kinds = kinds
        self._revision = revision
        self._first_digest: str | None = None
        self._base = Path.cwd()
        self._host_tools = HostTools(schemas)
        self._locks: dict[int, threading.RLock] = {}
        self._host_problems: list[Problem] = []
        self._refusals: dict[str, str] = {}
        self.policies = self._load()

    def start(
        self, manager: StateManager, home: Path | None, log: "AuditLog | None", questions: QuestionSettings
    ) -> None:
        """Separate from loading, so that a policy with a mistake leaves no files behind."""
        self.manager, self._home, self._log, self._questions = manager, home, log, questions
        prepare_state(self.policies, manager, home, log)
        self._activate(self.policies)
        self._report([problem for problem in self.policies.warnings if not problem.line])

    @property
    def paths(self) -> list[Path]:
        """The files and folders whose change calls for a reload."""
        return list(
            dict.fromkeys([*(self._base / os.path.expanduser(each) for each in self._sources), *self.policies.files])
        )

    def reload(self, allow_removed: bool = False, allow_shortened: bool = True) -> bool:
        """False if the old policies were kept. `reload_error` then says why, and is reported if it is a new one."""
        with self._lock():
            old = self.policies
            try:
                policies = self._load()
                if not allow_removed:
                    self._refuse_removals(policies)
                if not allow_shortened:
                    _refuse_shortened(old, policies)
                prepare_state(policies, self.manager, self._home, self._log)
                self._activate(policies)
            except Exception as error:
                self._keep_policies(error)
                return False
            self.reload_error = None
            before, after = ({rule.name: None for rule in each.rules} for each in (old, policies))
            added, removed = (
                [name for name in after if name not in before],
                [name for name in before if name not in after],
            )
            self._note("reloaded", added=added, removed=removed)
            self._review_host_tools()
            return True

    def _keep_policies(self, error: Exception) -> None:
        if not isinstance(error, GuardrailsError):
            error = GuardrailsError(f"the policies cannot be loaded: {type(error).__name__}: {error}")
        previous, self.reload_error = self.reload_error, error
        if str(error) != str(previous):
            self._note("reload_failed", error=str(error))
            warnings.warn(f"the policies in force were kept:\n{error}", PolicyWarning, stacklevel=4)

    def register_tools(self, schemas: Iterable[ToolSchema]) -> list[Problem]:
        with self._lock():
            if self._host_tools.add(schemas):
                if self._host_tools.refusals(self.policies) != self._refusals:
                    self._activate(self.policies)
                self._review_host_tools()
            return self._host_problems

    def calls_application(self, hook: str, tool: str | None) -> bool:
        """Whether a rule here may call one of the application's functions, which could take any time."""
        if not self._functions:
            return False
        triggers = self.runner.index.triggers("after_tool" if hook == RESULT_PART else hook, tool)
        own = [expression for trigger in triggers for expression in trigger.expressions()]
        named = [each.policy.named[name] for each in triggers for name in each.references if name in each.policy.named]
        return any(not expression.calls.isdisjoint(self._functions) for expression in (*own, *named))

    def _review_host_tools(self) -> None:
        self._host_problems = self._host_tools.problems(self.policies)
        self._report(self._host_problems)

    def close_log(self) -> None:
        if self._log is not None:
            self._log.close()

    def _lock(self) -> threading.RLock:
        """One for each process: a lock that was held at a fork would never be released in the child."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _load(self) -> PolicySet:
        tools = None if self._schemas is None else {name: each.parameters for name, each in self._schemas.items()}
        policies = load_policies(self._sources, tools, self._functions, self._base, kinds=self._kinds)
        self._first_digest = self._first_digest or policies.digest
        # A fixed label names the first content only: on any other, it would trace a decision to the wrong commit.
        if callable(self._revision) or policies.digest == self._first_digest:
            policies.revision = _label(self._revision() if callable(self._revision) else self._revision)
        return policies

    def _refuse_removals(self, policies: PolicySet) -> None:
        """A file that has gone from a folder would otherwise silently take its rules with it."""
        kept = {policy.name for policy in policies.policies}
        gone = [
            each.document.file for each in self.policies.policies if each.document.is_root and each.name not in kept
        ]
        advice = "if that is meant, restart or call `guard.reload(allow_removed=True)`"
        if missing := [file.root.source.name for file in gone if not file.path.exists()]:
            raise PolicyError(Problem("the file has been deleted", name, help=advice) for name in missing)

    def _activate(self, policies: PolicySet) -> None:
        self._refusals = self._host_tools.refusals(policies)
        index = RuleIndex(policies, self._schemas, self._refusals)
        self.policies, self.runner = policies, self.new_runner(index, self.manager, self._log, self._questions)

    def _report(self, problems: list[Problem]) -> None:
        for problem in self._host_tools.unreported(problems):
            self._note("warning", message=str(problem))
            warnings.warn(str(problem), PolicyWarning, stacklevel=4)

    def _note(self, kind: str, **fields: Any) -> None:
        with suppress(AuditError):  # the next decision will say so, by being denied
            self.runner.note(kind, self.manager.clock(), **fields)


def _label(revision: object) -> str | None:
    label = revision.strip() if isinstance(revision, str) else revision
    if label is not None and not (isinstance(label, str) and label.isprintable() and len(label) <= 256):
        raise GuardrailsError("`revision` must be one line of text, of at most 256 characters, such as a commit")
    return label or None


def _refuse_shortened(old: PolicySet, new: PolicySet) -> None:
    """A write that has stalled between two rules leaves a valid policy, without the rules that follow."""
    before = {policy.document.file.path: policy for policy in old.policies}
    for policy in new.policies:
        if (was := before.get(policy.document.file.path)) is None:
            continue
        source, old_text = policy.document.file.root.source, was.document.file.root.source.text.rstrip()
        ids, old_ids = ([rule.name.removeprefix(each.name) for rule in each.rules] for each in (policy, was))
        # The same write may have edited the earlier rules, so their ids are compared too.
        if _is_start_of(source.text, old_text) or _is_start_of(ids, old_ids):
            advice = "it is applied once it has stayed the same for 30 seconds, or by `guard.reload()`"
            raise PolicyError(
                [Problem("the file has lost its end, so it may be half written", source.name, help=advice)]
            )


def _is_start_of(part: Sequence[str], whole: Sequence[str]) -> bool:
    return len(part) < len(whole) and whole[: len(part)] == part

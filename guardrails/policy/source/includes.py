"""Resolve sources and their includes into documents, each with its final name, vars and mode."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from guardrails.cel.errors import suggest
from guardrails.policy.files import PACK_PREFIX, pack_path, policy_files
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.field_types import validate
from guardrails.policy.source.located import Located, Source
from guardrails.policy.source.models import IncludeModel, PolicyModel, RuleModel
from guardrails.policy.source.yaml_reader import MAX_NESTING, TOO_DEEP, depth_of, read_yaml

MAX_INCLUDE_DEPTH = 32
MAX_INCLUDED_SIZE = 32 * 1024 * 1024
"""In characters, for all the files and vars that includes add. A file counts again for each name that it is given."""
_TOO_LARGE = f"includes and the vars that are filled in add up to more than {MAX_INCLUDED_SIZE >> 20} MiB"
VAR_REFERENCE = re.compile(r"\$\{\s*vars\.(\w+)\s*\}")
_SHAPES = ((bool, "true or false"), (int | float, "a number"), (str, "text"), (list, "a list"), (dict, "a map"))


class PolicyFile(NamedTuple):
    path: Path
    identity: str
    """Its path with links resolved."""
    is_pack: bool
    root: Located
    model: PolicyModel


class Document:
    """One use of a file. A file may be included several times, with different names and vars."""

    def __init__(self, file: PolicyFile, name: str, variables: dict[str, Any]) -> None:
        self.file = file
        self.name = name
        self.vars = variables
        self.shadow = True
        self.is_root = False
        """True if it was given as a source, false if it is only included."""


class IncludeResolver:
    """Collects `documents`, each after the ones that it includes, and any `problems` found."""

    def __init__(self, base: Path) -> None:
        self.documents: list[Document] = []
        self.problems: list[Problem] = []
        self._base = base
        self._files: dict[str, PolicyFile | None] = {}
        self._by_name: dict[str, Document] = {}
        self._includes: dict[Document, list[Document]] = {}
        self._walked: set[Document] = set()
        self._included_size = 0

    def resolve(self, sources: Sequence[str | os.PathLike[str]]) -> None:
        named: list[tuple[PolicyFile | None, bool]] = []
        for source in sources:
            if not isinstance(source, str | os.PathLike):
                raise PolicyError([Problem("each source is a path or `pack:NAME`", help="unpack a list with `*paths`")])
            named += self._expand(os.fspath(source))
        files = [file for file, _ in named if file]
        included = self._included_from(files, trials=False)
        roots = [file for file, from_folder in named if file and not (from_folder and file.identity in included)]
        # Files that only include each other have no root. Load them too, so that the cycle is reported.
        reached = self._included_from(roots, trials=True) | {file.identity for file in roots}
        for file in [*roots, *(file for file in files if file.identity not in reached)]:
            if document := self._use(file, file.model.name or file.path.stem, file.model.vars, None, ()):
                document.is_root = True
                self._enforce(document)
        for document in self.documents:
            if (
                document.shadow
                and document.vars != document.file.model.vars
                and self._is_disabled_by_shadow(document, files)
            ):
                message = "this file is not enforced, since a shadow file includes it"
                advice = "to try other vars while it stays enforced, give the include a name with `as:`"
                self.problems.append(Problem(message, document.file.root.source.name, help=advice, severity="warning"))

    def _is_disabled_by_shadow(self, document: Document, named: list[PolicyFile]) -> bool:
        file = document.file
        is_enforced = any(each.file is file and not each.shadow for each in self.documents)
        return file.model.mode is None and not is_enforced and any(file is each for each in named)

    def _expand(self, source: str) -> list[tuple[PolicyFile | None, bool]]:
        if not source.strip():
            self.problems.append(Problem("a policy's path is empty"))
            return []
        path = self._base / os.path.expanduser(source)
        if source.startswith(PACK_PREFIX) or not os.path.isdir(path):
            return [(self._read(source, self._base, None), False)]
        try:
            found = policy_files(path)
        except OSError as error:
            self.problems.append(Problem(f"cannot list `{error.filename}`: {error.strerror}", source))
            return []
        if not found:
            self.problems.append(Problem("there is no `.yaml` or `.yml` policy in this folder", source))
        return [(self._read(str(each), self._base, None), True) for each in found]

    def _read(self, reference: str, folder: Path, site: Located | None) -> PolicyFile | None:
        is_pack = reference.startswith(PACK_PREFIX)
        try:
            path = pack_path(reference) if is_pack else _existing(folder, reference)
        except LookupError as error:
            self.problems.append(site.problem(*error.args) if site else Problem(error.args[0], help=error.args[1]))
            return None
        identity = os.path.realpath(path)
        if identity not in self._files:
            shown = str(path.relative_to(self._base) if path.is_relative_to(self._base) else path)
            try:
                root = read_yaml(Source.read(path, reference if is_pack else shown))
                self._files[identity] = PolicyFile(path, identity, is_pack, root, self._model(root))
            except PolicyError as error:
                self.problems += error.problems
                self._files[identity] = None
        return self._files[identity]

    def _model(self, root: Located) -> PolicyModel:
        """Validate a file. An invalid rule is reported and dropped, so that the other rules are still checked."""
        try:
            return validate(PolicyModel, root)
        except PolicyError as error:
            rules = root.at("rules")
            if not isinstance(rules.value, list) or rules is root:
                raise
            self.problems += error.problems
        valid = [rule for rule in rules.items() if _is_valid_rule(rule)]
        rules.children, rules.value[:] = dict(enumerate(valid)), [rule.value for rule in valid]
        return validate(PolicyModel, root)

    def _entries(self, file: PolicyFile) -> list[tuple[PolicyFile, IncludeModel, Located]]:
        sites = [(entry, file.root.at("include", index)) for index, entry in enumerate(file.model.include)]
        read = [(self._read(entry.use, file.path.parent, site.at("use")), entry, site) for entry, site in sites]
        return [(found, entry, site) for found, entry, site in read if found]

    def _included_from(self, files: list[PolicyFile], trials: bool) -> set[str]:
        """The files that `files` include, directly or not.

        A trial is an include renamed with `as:` in a shadow file. `trials=False` skips those, so that a trial does not
        stop the original file from being enforced.
        """
        included: set[str] = set()
        pending = list(files)
        while pending:
            file = pending.pop()
            for found, entry, _ in self._entries(file):
                is_trial = file.model.mode == "shadow" and entry.name is not None
                if found.identity not in included and (trials or not is_trial):
                    included.add(found.identity)
                    pending.append(found)
        return included

    def _use(
        self,
        file: PolicyFile,
        name: str,
        variables: dict[str, Any],
        site: Located | None,
        chain: tuple[PolicyFile, ...],
    ) -> Document | None:
        place = site or file.root.at("name")
        if any(file is outer for outer in chain):
            cycle = " -> ".join(each.path.name for each in (*chain, file))
            self.problems.append(place.problem(f"the includes form a cycle: {cycle}"))
        elif len(chain) > MAX_INCLUDE_DEPTH:
            self.problems.append(place.problem(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep"))
        elif (same := self._by_name.get(name)) is None:
            if site:
                self._count(file.root.value, site)
            document = self._by_name[name] = Document(file, name, variables)
            self._includes[document] = self._use_includes(document, (*chain, file))
            self.documents.append(document)
            return document
        elif same.file is file and same.vars == variables:
            return same
        elif same.file is file:
            self.problems.append(
                place.problem(f"`{name}` is already loaded with other vars", "name this one with `as:`")
            )
        else:
            message = f"`{name}` is also the name of {same.file.root.source.name}"
            self.problems.append(place.problem(message, "give one of them another `name:`"))
        return None

    def _use_includes(self, document: Document, chain: tuple[PolicyFile, ...]) -> list[Document]:
        used = []
        for file, entry, site in self._entries(document.file):
            variables = dict(file.model.vars)
            for key, value in entry.values.items():
                try:
                    variables[key] = _var_value(file, key, fill_vars(value, document.vars))
                    self._count(variables[key], site)
                except LookupError as error:
                    self.problems.append(site.at("with", key).key_problem(*error.args))
            used.append(self._use(file, entry.name or file.model.name or file.path.stem, variables, site, chain))
        return [each for each in used if each]

    def _count(self, included: Any, site: Located) -> None:
        self._included_size += len(repr(included))
        if self._included_size > MAX_INCLUDED_SIZE:
            raise PolicyError([*self.problems, site.problem(_TOO_LARGE)])

    def _enforce(self, document: Document, inherited: bool = True) -> None:
        """Propagate the mode.

        Every document starts as shadow, and is enforced if any include path to it is enforced.
        """
        mode = document.file.model.mode
        enforced = mode == "enforce" or (inherited and mode is None)
        includes = self._includes.get(document, [])
        if enforced and document.shadow:
            document.shadow = False
        elif document in self._walked:
            return
        self._walked.add(document)
        for included in includes:
            self._enforce(included, not document.shadow)


def _is_valid_rule(rule: Located) -> bool:
    try:
        validate(RuleModel, rule)
    except PolicyError:
        return False
    return True


def _existing(folder: Path, reference: str) -> Path:
    path = folder / os.path.expanduser(reference)
    if os.path.isdir(path):
        raise LookupError(f"`{reference}` is a folder", "include each file by name")
    if not os.path.exists(path):
        siblings = [each.name for each in path.parent.iterdir()] if os.path.isdir(path.parent) else []
        raise LookupError(f"there is no file `{reference}`", suggest(path.name, siblings))
    return path


def var_named(name: str, variables: dict[str, Any]) -> Any:
    """Return a var's value. Raises `LookupError(message, advice)`."""
    if name not in variables:
        known = f"the vars are {', '.join(variables)}" if variables else None
        raise LookupError(f"there is no var `{name}`", suggest(name, variables) or known)
    return variables[name]


def fill_vars(value: Any, variables: dict[str, Any]) -> Any:
    """Replace `${vars.x}` in a `with` value by the including file's var. A list inside a list is spliced in."""
    size = 0
    for name in VAR_REFERENCE.findall(repr(value)):
        if (size := size + len(repr(variables.get(name)))) > MAX_INCLUDED_SIZE:
            raise LookupError(_TOO_LARGE, None)
    if depth_of(filled := _filled(value, variables)) > MAX_NESTING:
        raise LookupError(TOO_DEEP, None)
    return filled


def _filled(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        filled = [(item, _filled(item, variables)) for item in value]
        return [each for old, new in filled for each in (new if type(old) is str and type(new) is list else [new])]
    if not isinstance(value, str):
        return value
    if whole := VAR_REFERENCE.fullmatch(value):
        return var_named(whole[1], variables)
    return VAR_REFERENCE.sub(lambda reference: str(var_named(reference[1], variables)), value)


def _var_value(file: PolicyFile, key: str, value: Any) -> Any:
    default = var_named(key, file.model.vars)
    if isinstance(default, list) and isinstance(value, str | int | float):
        return [value]
    wanted, given = (next((word for cls, word in _SHAPES if isinstance(x, cls)), None) for x in (default, value))
    if wanted and wanted != given:
        raise LookupError(f"`{key}` must be {wanted}", None)
    return value

"""Finding test files, reading them and loading the policies that they name."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from guardrails.authoring.sandbox import Application, load_index
from guardrails.authoring.supplied_facts import SuppliedFacts
from guardrails.authoring.testing.models import Case, SuiteModel
from guardrails.authoring.testing.steps import case_problems
from guardrails.authoring.tool_files import read_tool_file
from guardrails.authoring.yaml_writer import flow
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.home import user_path
from guardrails.policy.files import PACK_PREFIX, is_test_file, pack_path, shipped_policies, yaml_files
from guardrails.policy.problems import PolicyError, Problem, raise_errors
from guardrails.policy.source.field_types import validate
from guardrails.policy.source.located import Located, Source
from guardrails.policy.source.yaml_reader import read_yaml

_SUFFIX = "_test"


def find_test_files(sources: Iterable[str]) -> list[Path]:
    """A source is a test file, a folder, or a policy or `pack:NAME` with its test file in the same folder."""
    found: list[Path] = []
    for source in sources:
        try:
            path = pack_path(source) if source.startswith(PACK_PREFIX) else user_path(source)
        except LookupError as error:
            raise PolicyError([Problem(error.args[0], help=error.args[1])]) from None
        if path.is_dir():
            found += filter(is_test_file, yaml_files(path))
        elif not path.exists():
            raise GuardrailsError(f"there is no file or folder `{source}`")
        else:
            found += [path] if is_test_file(path) else _beside(path, path.stem + _SUFFIX)
    return list({os.path.realpath(path): path for path in found}.values())


def _beside(path: Path, stem: str) -> list[Path]:
    return [each for suffix in (".yaml", ".yml") if (each := path.with_name(stem + suffix)).is_file()]


class Suite:
    """One test file. Raises `PolicyError` if it or its policy has a mistake."""

    def __init__(self, path: Path, application: Application | None = None) -> None:
        self.path = path
        self.root = read_yaml(Source.read(path))
        self.model = validate(SuiteModel, self.root)
        self.cases = list(zip(self.model.tests, self.root.at("tests").items(), strict=True))
        raise_errors(problem for case, place in self.cases for problem in case_problems(case, place))
        self.sources = self._sources()
        self._application = application or Application()
        if self.model.tools is not None:
            tools = [tool for place in self.root.at("tools").items() for tool in self._tools(place)]
            self._application = self._application._replace(tools=tools)
        self.facts = SuppliedFacts()
        steps = [step for case, _ in self.cases for step in (case, *(case.steps or ()))]
        try:
            functions = self.facts.functions(
                [self.model.facts, *(step.facts for step in steps)], self._application.functions
            )
        except GuardrailsError as error:
            raise PolicyError([self.root.problem(str(error))]) from None
        self._application = self._application._replace(functions=functions)
        tools_given = self._application.tools
        self.tool_names = None if tools_given is None else {ToolSchema.of(tool).name for tool in tools_given}
        self._loaded: dict[str, RuleIndex] = {}
        self.indexes = [self._index(place) for _, place in self.cases]
        """The policies of each test. They load once for each set of vars."""

    def name_of(self, case: Case, place: Located) -> str:
        return case.name or f"line {place.problem('').line}"

    def _sources(self) -> list[str]:
        if self.model.policy is not None:
            return [self._source(place.value, place) for place in self.root.at("policy").items()]
        stem = self.path.stem[: -len(_SUFFIX)]
        if not (found := _beside(self.path, stem)):
            advice = "name the policy with `policy:`"
            raise PolicyError([Problem(f"there is no `{stem}.yaml` beside this file", str(self.path), help=advice)])
        return [self._source(found[0].name, self.root)]

    def _source(self, reference: str, place: Located) -> str:
        try:
            if reference.startswith(PACK_PREFIX):
                return PACK_PREFIX + pack_path(reference).stem
        except LookupError as error:
            raise PolicyError([place.problem(*error.args)]) from None
        path = self.path.parent / user_path(reference)
        if not path.exists():
            raise PolicyError([place.problem(f"there is no `{path}`", "a path starts from this file's folder")])
        is_pack = path.is_file() and path.resolve().parent == (shipped_policies() / "packs").resolve()
        return PACK_PREFIX + path.stem if is_pack else str(path.absolute())

    def _tools(self, place: Located) -> list[ToolSchema]:
        """Read inline schemas or JSON files. Imports are not supported, so that a test file never runs user code."""
        try:
            if not isinstance(place.value, str):
                return [ToolSchema.of(place.value)]
            path = self.path.parent.absolute() / place.value
            if not (path.is_file() or Path(str(path).partition("#")[0]).is_file()):
                raise PolicyError([place.problem(f"there is no file `{place.value}`", "for code, use `--tools`")])
            return read_tool_file(str(path))
        except PolicyError:
            raise
        except GuardrailsError as error:
            raise PolicyError([place.problem(str(error))]) from None

    def _index(self, case: Located) -> RuleIndex:
        places = [each.children["vars"] for each in (self.root, case) if "vars" in each.children]
        variables = {name: value for place in places for name, value in place.children.items()}
        key = repr({name: place.value for name, place in variables.items()})
        if key not in self._loaded:
            self._loaded[key] = self._load_with(variables) if variables else self._load(self.sources)
        return self._loaded[key]

    def _load(self, sources: list[str]) -> RuleIndex:
        return load_index(sources, self._application, enforce=self.model.enforce)

    def _load_with(self, variables: dict[Any, Located]) -> RuleIndex:
        """Load with vars set through an `include` and its `with`, as in production."""
        if len(self.sources) > 1 or Path(self.sources[0]).is_dir():
            raise PolicyError([self.root.at("policy").problem("`vars` needs `policy` to be one file or pack")])
        head = ["name: the test's vars", "include:", f"- use: {flow(self.sources[0])}", "  with:"]
        lines = [*head, *(f"    {flow(name)}: {flow(place.value)}" for name, place in variables.items())]
        sites = dict(enumerate(variables.values(), len(head) + 1))
        with TemporaryDirectory() as folder:
            including = Path(folder, "vars.yaml")
            including.write_text("\n".join(lines), encoding="utf-8")
            try:
                return self._load([str(including)])
            except PolicyError as error:
                raise PolicyError(
                    sites.get(each.line, self.root).key_problem(each.message, each.help)
                    if each.file and including == Path(each.file).absolute()
                    else each
                    for each in error.problems
                ) from None

"""The `placeholders` key: which kinds the model sees only as placeholders, and where those turn back into values."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

from guardrails.cel.check.json_schemas import keyword
from guardrails.cel.errors import suggest
from guardrails.durations import to_seconds
from guardrails.policy.lint.tool_names import is_typo
from guardrails.policy.problems import Problem
from guardrails.policy.source.includes import Document, fill_vars
from guardrails.policy.source.located import Located

if TYPE_CHECKING:
    from guardrails.sensitive import Kind

RULE_ID = "placeholders"
"""Stands for the key among the names of rules, as `policy/placeholders`."""
ANSWERS = ("own", "all", "none")


class Setting(NamedTuple):
    """One file's `placeholders`. Its `reveal` and `answer` apply only to its own kinds."""

    document: Document
    kinds: dict[str, "str | Kind"]
    reveal: dict[str, list[str]]
    answer: str
    ttl: float

    @property
    def place(self) -> Located:
        return self.document.file.root.at("placeholders")

    def reveals(self, tool: str, argument: Any) -> bool:
        named = (name for glob, names in self.reveal.items() if fnmatchcase(tool, glob) for name in names)
        return any(fnmatchcase(str(argument), name) for name in named)

    def problems(self, tools: Mapping[str, Any], complete: bool) -> Iterator[Problem]:
        """Check the names in `reveal`. A misspelt one would give the tool a placeholder where it needs the value."""
        for tool, names in self.reveal.items():
            place = self.place.at("reveal", tool)
            if tool in tools:
                declared = keyword(tools[tool], "properties", dict)
                for name in names if declared else ():
                    if not any(fnmatchcase(each, name) for each in declared):
                        yield place.problem(f"`{tool}` has no argument `{name}`", suggest(name, declared))
            elif not any(fnmatchcase(real, tool) for real in tools) and (
                complete or any(is_typo(tool, real) for real in tools)
            ):
                yield place.key_problem(f"there is no tool `{tool}`", suggest(tool, tools))


class Placeholders:
    """The settings that are in force together."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.by_kind = {kind: setting for setting in settings for kind in setting.kinds}
        self.kinds = tuple(kind for setting in settings for kind in setting.kinds.values())
        self.ttl = min(setting.ttl for setting in settings)
        self.name = f"{settings[0].document.name}/{RULE_ID}"
        self.hooks = {"before_agent", "before_model", "before_tool", "after_tool", "on_tool_error"}
        """The hooks that a host must call."""
        if any(setting.answer != "none" for setting in settings):
            self.hooks.add("after_agent")

    def reveals(self, kind: str, tool: str, argument: Any) -> bool:
        return kind in self.by_kind and self.by_kind[kind].reveals(tool, argument)


def read_settings(documents: Sequence[Document], own: Sequence["Kind"], problems: list[Problem]) -> list[Setting]:
    """Mistakes are appended to `problems`."""
    settings: list[Setting] = []
    for document in documents:
        if document.file.model.placeholders is None:
            continue
        try:
            setting = _read(document, own)
        except (LookupError, ValueError) as error:
            problems.append(document.file.root.at("placeholders").key_problem(*error.args[:2]))
            continue
        for other in (each for each in settings if each.document.shadow == document.shadow):
            for kind in other.kinds.keys() & setting.kinds:
                message = f"`{kind}` already has placeholders in `{other.document.name}`"
                problems.append(setting.place.at("kinds").problem(message, "name each kind in one place"))
        settings += [setting] if setting.kinds else []
    _leave_unmasked(documents, settings)
    return settings


def _read(document: Document, own: Sequence["Kind"]) -> Setting:
    model = document.file.model.placeholders
    given = {name: fill_vars(getattr(model, name), document.vars) for name in model.model_fields}
    names = _names(given["kinds"], "`kinds` is a list of kinds")
    if not isinstance(given["reveal"], dict):
        raise ValueError("`reveal` maps tools to their arguments", "write `{send_email: [to, cc]}`")
    reveal = {str(tool): _names(each, "`reveal` lists arguments by name") for tool, each in given["reveal"].items()}
    if nested := [name for each in reveal.values() for name in each if "." in name]:
        raise ValueError(f"`reveal` takes whole arguments, and `{nested[0]}` is a path", "name its first part")
    if given["answer"] not in ANSWERS:
        raise ValueError("`answer` is `own`, `all` or `none`")
    if reveal and not names:
        raise ValueError("`reveal` is set, and no kind has placeholders")
    return Setting(
        document, _kinds(names, own) if names else {}, reveal, given["answer"], to_seconds(str(given["ttl"]))
    )


def _names(value: Any, mistake: str) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(mistake)
    return names


def _kinds(names: list[str], own: Sequence["Kind"]) -> dict[str, "str | Kind"]:
    from guardrails.sensitive.kinds import BUILT_IN_KINDS, by_name

    known: dict[str, str | Kind] = {**{name: name for name in BUILT_IN_KINDS}, **by_name(own)}
    for name in names:
        if name not in known:
            raise ValueError(f"unknown kind `{name}`", suggest(name, known) or f"the kinds are {', '.join(known)}")
    return {name: known[name] for name in names}


def _leave_unmasked(documents: Sequence[Document], settings: list[Setting]) -> None:
    """Remove the kinds that have placeholders from `pack:pii`'s `mask`, since rules run before placeholders do."""
    for pack in (each for each in documents if settings and each.file.is_pack and each.file.model.name == "pii"):
        taken = {kind for each in settings if pack.shadow or not each.document.shadow for kind in each.kinds}
        pack.vars = pack.vars | {"mask": [kind for kind in pack.vars["mask"] if kind not in taken]}

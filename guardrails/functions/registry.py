"""The signatures of the policy functions. A parser is imported when a policy first calls it."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from guardrails.cel.check.types import BOOL, DYN, STRING, Type, parse_type
from guardrails.cel.errors import CelError
from guardrails.cel.library import STANDARD
from guardrails.cel.overloads import Library, Overload, Prepared
from guardrails.cel.runtime.exposure import exposed
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import as_data
from guardrails.cel.runtime.values import Opaque
from guardrails.cel.syntax.macros import MACRO_NAMES
from guardrails.errors import GuardrailsError
from guardrails.extras import MissingExtraError
from guardrails.functions import contents
from guardrails.functions.lookup import Lookup, is_async
from guardrails.terminal import lower_start

if TYPE_CHECKING:
    from guardrails.sensitive import Kind

PARSER_MODULES = {
    "shellFiles": "guardrails.functions.shell.parse.grammar",
    "shell": "guardrails.functions.shell.parse.grammar",
    "sql": "guardrails.functions.sql",
}
"""The functions that need an optional extra, each with a module to import to check that it is installed."""

_Reference = str | Callable[..., Any]

_library = Library(STANDARD)
_define = partial(_library.define, takes_frame=True)


class UrlValue(Opaque[Any]):
    __slots__ = ()
    kind = "url"

    def __str__(self) -> str:
        return f"{self.value.scheme}://{self.value.host}{self.value.escaped_path}"

    export = __str__


class PathValue(Opaque[Any]):
    __slots__ = ()
    kind = "path"

    def __str__(self) -> str:
        return "(a path)"


class RememberedSet(Opaque[Any]):
    __slots__ = ()
    kind = "set"

    def __str__(self) -> str:
        return f"({len(self.value)} items)"

    def export(self) -> list[Any]:
        return list(self.value)


class RememberedText(Opaque[Any]):
    __slots__ = ()
    kind = "text"

    def __str__(self) -> str:
        return "(remembered text)"

    def export(self) -> list[str]:
        return list(self.value)


class RememberedPhrases(Opaque[Any]):
    __slots__ = ()
    kind = "phrases"

    def __str__(self) -> str:
        return "(remembered phrases)"

    export = __str__


@cache
def _imported(reference: str) -> Callable[..., Any]:
    module, name = reference.split(":")
    function: Callable[..., Any] = getattr(import_module(f"guardrails.{module}"), name)
    return function


def _resolved(reference: _Reference) -> Callable[..., Any]:
    return _imported(reference) if isinstance(reference, str) else reference


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a parser, converting its `ValueError` to `CelError`. Those messages never quote a value."""
    try:
        return function(*arguments)
    except ValueError as error:
        raise CelError(str(error)) from None


def _parse_once(
    reference: _Reference, steps_per_character: int, frame: Frame, *arguments: Any, read: Any = as_data
) -> Any:
    """Parse a value once for each event, however many rules read it."""
    key = (reference, *[each if type(each) is str else id(each) for each in arguments])
    if key not in frame.memo:
        frame.spend(steps_per_character * sum(len(each) for each in arguments if type(each) is str))
        try:
            result = _run(_resolved(reference), *[read(frame, each) for each in arguments])
        except CelError as error:
            result = error
        frame.memo[key] = result, arguments  # keep the arguments alive so that their ids are not reused
    result = frame.memo[key][0]
    if isinstance(result, CelError):
        raise CelError(str(result))
    return result


def _record(**fields: Type) -> Type:
    return Type("map", (STRING, DYN), fields, closed=True)


def _add_parser(signature: str, reference: str, result: Type, **traits: Any) -> None:
    name, inside = signature.removesuffix(")").split("(")
    parameters = tuple(map(parse_type, inside.split(", ")))
    overload = Overload(parameters, result, partial(_parse_once, reference, 1), takes_frame=True, **traits)
    _library.overloads.setdefault(name, []).append(overload)


@_define("digest(dyn) -> string")
def _digest(frame: Frame, value: Any) -> str:
    return hashlib.sha256(ascii(as_data(frame, value)).encode()).hexdigest()[:32]


_define("strings(dyn) -> list[string]", takes_objects=True)(contents.strings)


@_define("urls(dyn) -> list[string]", takes_objects=True)
def _urls(frame: Frame, value: Any) -> list[str]:
    texts = contents.texts_with_links(frame, value)
    return [link for text in texts for link in _parse_once("functions.links:find_urls", 0, frame, text)]


_define("fields(dyn, string|list) -> list[map[string,dyn]]", takes_objects=True)(
    Prepared(
        lambda frame, names: _with_data(frame, _imported("functions.fields:FieldNames"), names),
        lambda frame, value, names: list(names.find(exposed(frame, value))),
    )
)


def read_json(text: str) -> Any:
    """Parse JSON. A duplicate key is an error, because parsers disagree on which value wins."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise CelError("the JSON has the same key twice")
        return mapping

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise CelError(f"the text is not JSON: {lower_start(error.msg)}, at character {error.pos + 1}") from None
    except (ValueError, RecursionError):
        raise CelError("the JSON is nested too deeply, or has too long a number") from None


def _with_data(frame: Frame, function: Callable[..., Any], *arguments: Any) -> Any:
    return _run(function, *[as_data(frame, each) for each in arguments])


def _with_list(reference: str, test: Callable[[Any, Any], bool]) -> Prepared:
    """A function `test(subject, listed)`, where the class `reference` makes `listed` from a string or a list."""
    return Prepared(
        lambda frame, items: _with_data(frame, _imported(reference), items),
        lambda frame, subject, listed: _run(test, subject, listed),
    )


def _check_dialect(dialect: str) -> None:
    with suppress(MissingExtraError):  # the loader reports a missing extra
        _run(_imported("functions.sql:parse_sql"), "select 1", dialect)


def _define_sensitive(library: Library, find: _Reference, redact: _Reference) -> None:
    def check_kinds(kinds: Any) -> None:
        _run(_resolved(find), "", list(map(str, kinds)) if type(kinds) is list else kinds)

    def run_redact(frame: Frame, value: Any, *kinds: Any) -> Any:
        return contents.masked(frame, value, lambda data: _run(_resolved(redact), data, *as_data(frame, kinds)))

    def values(frame: Frame, value: Any) -> list[dict[str, str]]:
        found: list[dict[str, str]] = []

        def note(kind: str, text: str) -> str:
            found.append({"kind": kind, "value": text})
            return text

        _run(partial(_resolved(redact), replace=note), exposed(frame, value))
        return found

    library.overloads |= {"sensitive": [], "redact": [], "sensitiveValues": []}
    library.define("sensitiveValues(dyn) -> list[map[string,string]]", takes_frame=True, takes_objects=True)(values)
    define = partial(library.define, takes_frame=True, takes_objects=True, validators={1: check_kinds})
    define("redact(T) -> T", "redact(T, string|list) -> T")(run_redact)
    define("sensitive(dyn) -> list[string]", "sensitive(dyn, string|list) -> list[string]")(
        partial(_parse_once, find, 0, read=exposed)
    )


def _shell_files(frame: Frame, text: str, start: str) -> Any:
    key = "shellFiles", text, start
    if key not in frame.memo:
        frame.spend(len(text))
        frame.memo[key] = _run(_imported("functions.shell.files.paths:files_of"), text, start, _script(frame, text))
    return frame.memo[key]


def _script(frame: Frame, text: str) -> Any:
    return _parse_once("functions.shell.commands.command_list:parse_script", 1, frame, text)


def _matching(frame: Frame, script: Any, patterns: Any, exceptions: Any = ()) -> Any:
    match = partial(_imported("functions.shell.commands.patterns:matching"), script)
    return _with_data(frame, match, patterns, exceptions or [])


def _path(frame: Frame, text: str, base: str | None = None) -> PathValue:
    """The paths of one event share their file system lookups."""
    memo, key = frame.memo, ("path", text, base)
    if key not in memo:
        frame.spend(len(text))
        if "resolver" not in memo:
            memo["resolver"] = _imported("functions.path:Resolver")()
        memo[key] = PathValue(_run(_imported("functions.path:parse_path"), text, base, memo["resolver"]))
    value: PathValue = memo[key]
    return value


_STRINGS = Type("list", (STRING,))
_COMMAND = _record(
    **dict.fromkeys(("name", "subcommand"), STRING),
    **dict.fromkeys(("args", "flags", "words"), _STRINGS),
    **dict.fromkeys(("piped", "unknownArgs", "unknownRedirects"), BOOL),
    options=Type("map", (STRING, _STRINGS)),
    env=Type("map", (STRING, STRING)),
    redirects=Type("list", (_record(op=STRING, target=STRING),)),
    input=DYN,
)
_SQL = _record(readOnly=BOOL, tables=_STRINGS, statements=_STRINGS, unsafeFunctions=_STRINGS)
_SHELL = _record(commands=Type("list", (_COMMAND,)), dynamic=BOOL)
_library.overloads["shell"] = [
    Overload((STRING,), _SHELL, lambda frame, text: _script(frame, text).shell, takes_frame=True)
]
_FILE = _record(path=STRING, access=STRING, recursive=BOOL, known=BOOL, exists=BOOL, inContainer=BOOL, new=BOOL)
_library.overloads["shellFiles"] = [
    Overload((STRING, STRING), Type("list", (_FILE,)), _shell_files, takes_frame=True, pure=False)
]
_define(".runs(map, string|list) -> bool")(
    _with_list("functions.shell.commands.patterns:CommandPatterns", lambda script, known: bool(known.matching(script)))
)
_define(".matching(map, string|list) -> list[string]", ".matching(map, string|list, string|list) -> list[string]")(
    _matching
)
_add_parser("sql(string)", "functions.sql:parse_sql", _SQL)
_add_parser("sql(string, string)", "functions.sql:parse_sql", _SQL, validators={1: _check_dialect})
_add_parser("sql(string, string, list)", "functions.sql:parse_sql", _SQL, validators={1: _check_dialect})
_add_parser("emails(dyn)", "functions.emails:parse_emails", Type("list", (_record(address=STRING, domain=STRING),)))
_add_parser("json(string)", "functions.registry:read_json", DYN)
_define_sensitive(_library, "sensitive:find", "sensitive:redact")
_define(".glob(string, string|list) -> bool")(_with_list("functions.glob:Globs", lambda text, globs: globs.match(text)))

_define("url(string) -> url")(lambda frame, text: UrlValue(_parse_once("functions.url:parse_link", 1, frame, text)))
_define(".inDomain(url, string|list) -> bool")(
    _with_list("functions.url:Domains", lambda url, domains: domains.hold(url.value))
)
_library.add(".isPublic(url) -> bool", lambda url: url.value.is_public())
_library.add(".getScheme(url) -> string", lambda url: url.value.scheme)
_library.add(".getHost(url) -> string", lambda url: url.value.host)
_library.add(".getHostname(url) -> string", lambda url: url.value.hostname)
_library.add(".getPort(url) -> string", lambda url: url.value.port)
_library.add(".getEscapedPath(url) -> string", lambda url: url.value.escaped_path)
_library.add(".getQuery(url) -> map[string,list[string]]", lambda url: _run(lambda: url.value.query))

# Not pure: symbolic links may change between events.
_define("path(string) -> path", "path(string, string) -> path", pure=False)(_path)
_define("relatedCheckouts(string) -> list[string]", pure=False)(
    partial(_parse_once, "functions.repositories:related_checkouts", 1)
)
_define(".within(path, string|list) -> bool")(lambda frame, path, roots: _with_data(frame, path.value.within, roots))
_define(".holds(path, string|list) -> bool")(lambda frame, path, paths: _with_data(frame, path.value.holds, paths))
_define(".mayBeWithin(path, string|list) -> bool")(
    lambda frame, path, roots: _with_data(frame, path.value.may_be_within, roots)
)
_define(".mayHold(path, string|list) -> bool")(lambda frame, path, paths: _with_data(frame, path.value.may_hold, paths))
_define(".glob(path, string|list) -> bool")(
    _with_list("functions.path:PathPatterns", lambda path, globs: path.value.glob(globs))
)
_define(".mayBe(path, string|list) -> bool")(
    _with_list("functions.path:PathPatterns", lambda path, globs: path.value.may_be(globs))
)

_library.add("size|.size(set) -> int", lambda items: len(items.value))
_define("_in_(dyn, set) -> bool")(lambda frame, value, items: _with_data(frame, items.value.__contains__, value))
_library.add(".mentions(text, string|int|uint|double) -> bool", lambda text, value: _run(text.value.mentions, value))
_define(".foundIn(phrases, dyn) -> bool", takes_objects=True)(
    lambda frame, phrases, value: _run(phrases.value.found_in, contents.strings(frame, value))
)
_define(".copiedIn(phrases, dyn) -> list[string]", takes_objects=True)(
    lambda frame, phrases, value: _run(phrases.value.copied_in, contents.strings(frame, value))
)


class FunctionError(GuardrailsError, ValueError):
    """An entry of `functions=` cannot be used."""


def policy_library(functions: Mapping[str, Callable[..., Any]], kinds: Iterable["Kind"] = ()) -> Library:
    """Return the library of functions that a policy can call, including the application's own `functions`."""
    if not isinstance(functions, Mapping):
        raise FunctionError('`functions` maps names to functions: `{"name": function}`')
    library = Library(_library) if functions or kinds else _library
    if kinds:
        own = _imported("functions.sensitive_data:PolicyKinds")(kinds)
        _define_sensitive(library, own.find, own.redact)
    for name, function in functions.items():
        if not (isinstance(name, str) and name.isascii() and name.isidentifier() and callable(function)):
            raise FunctionError(f"`functions` maps names to functions, and `{name}` is not such an entry")
        if name in library.overloads or name in MACRO_NAMES:
            raise FunctionError(f"`{name}` is already a function; give yours another name")
        run = partial(_call_application, name, Lookup(function) if is_async(function) else function)
        library.overloads[name] = [
            Overload((DYN,) * count, DYN, run, takes_frame=True, variadic=variadic, pure=False, takes_objects=count > 0)
            for count, variadic in _arities(function)
        ]
    return library


def _call_application(name: str, function: Callable[..., Any], frame: Any, *arguments: Any) -> Any:
    """Only a policy's `EvalContext` can call these, since it keeps what they gave."""
    return frame.fact(name, function, arguments)


def _arities(function: Callable[..., Any]) -> list[tuple[int, bool]]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some builtins have no signature
        return [(1, True)]
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    required = sum(each.default is each.empty for each in positional)
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return [(required + 1, True)]
    return [(count, False) for count in range(required, len(positional) + 1)]

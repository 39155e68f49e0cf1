"""Analyse what SQL text would do. A statement counts as read-only only if it is known to be."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypedDict

from guardrails.extras import require
from guardrails.functions import sql_functions, sql_words
from guardrails.functions.glob import Globs, checked_patterns

if TYPE_CHECKING:
    import sqlglot
else:
    sqlglot = require("sqlglot", extra="sql")

exp = sqlglot.exp

MAX_LENGTH = 200_000
MAX_DEPTH = 24
_NODES_PER_TOKEN = 10
_SPARE_NODES = 1_000
_MAX_QUALIFIERS = 4

_COMMON_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "")
_DIALECT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "sqlserver": "tsql"}
_DIALECTS = frozenset(dialect.value for dialect in sqlglot.Dialects) - {""}

# Text in which every database agrees on where strings, quoted names and comments end.
_PORTABLE = re.compile(
    r"""(?:[^'"`\[\\#$/{-]++|(?<!\b[qQ])(?<!\b[nN][qQ])"""
    r"""(?:'(?:[^'\\]|\\[^']|'')*+'|"(?:[^"\\]|\\[^"]|"")*+")"""
    r"""|`(?:[\w .,:%()*+?]|-(?!-)|/(?![*/]))*+`|\[(?:[\w .,:]|'[\w .-]*+')*+\]|\$[0-9]++|(?<=\w)\$(?!\w*+\$)"""
    r"""|--(?=\s|$)[^\n]*+|/\*.*?\*/|-(?!-)|/(?![*/])"""
    # MySQL does not treat `--x` as a comment. Two forms are still safe: at the very start, where MySQL rejects the
    # statement, and plain words, which can neither call a function nor write.
    r"""|\A--[^\n;]*+\n(?=[^;]*+;?\s*+\Z)"""
    r"""|--(?:(?!(?i:into|for|lock|from|join|table|procedure)\b)[A-Za-z]++[ ,]*+)++(?=\s*+\Z|\r?\n\s*+[A-Za-z]))*+""",
    re.DOTALL,
)
# Comments that some database executes, or whose end it finds in a different place from the parser.
_EXECUTABLE_COMMENT = re.compile(r"/\*[Mm]?![0-9]*+((?:[^*/]|\*(?!/)|/(?!\*))*+)\*/")
_AMBIGUOUS_COMMENT = re.compile(r"/\*[Mm]?!|/\*(?:[^*/]|\*(?!/)|/(?!\*))*+/\*|\r(?!\n)|\{[#%+]|\{\{[+-]")
# sqlglot cannot parse MySQL's `INTO OUTFILE` and `INTO DUMPFILE`.
_INTO_FILE = re.compile(r"\binto\s++(?:out|dump)file\s*+'[^']*+'", re.IGNORECASE)
_EXPLAIN_OPTIONS = re.compile(
    r"\s*+(?:\((?!\s*+(?:select|with)\b)[\w\s,]*+\)"
    r"|(?:(?:analy[sz]e|verbose|extended|query\s++plan|plan\s++for|format\s*+=?\s*+\w++)\b\s*+)*+)",
    re.IGNORECASE,
)
_MENTIONED_TABLE = re.compile(r'\b(?:from|into|join|tables?|update)\s++(?=([\w.$"`\[\]]++))', re.IGNORECASE)
_LEADING_NUMBER = re.compile(r"^[0-9.]++(?:e[-+]?[0-9]++)?")  # MySQL reads `1.0into` as two words
_READ_ONLY_ROOTS = (exp.Query, exp.Values, exp.Describe, exp.Show)
_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)

_parsing = ContextVar("parsing", default=False)
# sqlglot's warnings quote the SQL. Drop the ones caused by this module; the application's own use still logs.
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


class Sql(TypedDict):
    readOnly: bool
    tables: list[str]
    statements: list[str]
    unsafeFunctions: list[str]


class _LimitError(ValueError):
    """A limit was exceeded, so there is no point in trying another dialect."""


def parse_sql(text: str, dialect: str | None = None, safe_functions: Sequence[str] = ()) -> Sql:
    """Analyse SQL. With no dialect, it is read-only only if all the common databases would parse it the same way."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the SQL is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        raise ValueError("the SQL has a NUL character")
    text = text.removeprefix("\ufeff")
    certain = not _AMBIGUOUS_COMMENT.search(text) and bool(dialect or _PORTABLE.fullmatch(text))
    plain, files = _INTO_FILE.subn(" ", _EXECUTABLE_COMMENT.sub(r" \1 ", text))
    certain &= not files
    dialects = (_dialect(dialect),) if dialect else _likely_dialects(text)
    safe = Globs([pattern.lower() for pattern in checked_patterns(safe_functions)])
    analyses = _parse_in_dialects(dict.fromkeys([plain, text]), dialects, safe)
    token = _parsing.set(True)
    try:
        result = next(analyses, None)
        if result is None:
            raise ValueError("the SQL has a syntax error" + ("" if dialect else ", or needs a dialect"))
        if not certain:
            for other in analyses:
                result["tables"] += other["tables"]
                result["statements"] = max(result["statements"], other["statements"], key=len)
    finally:
        _parsing.reset(token)
    if not result["statements"]:
        raise ValueError("the SQL has no statement")
    result["readOnly"] &= certain
    result["tables"] = sorted(set(result["tables"]))
    return result


def _dialect(name: str) -> str:
    dialect = _DIALECT_NAMES.get(name.lower(), name.lower())
    if dialect not in _DIALECTS:
        raise ValueError(f"the SQL dialect is not one of {', '.join(sorted(_DIALECTS))}")
    return dialect


def _likely_dialects(text: str) -> tuple[str, ...]:
    if "`" not in text:
        return _COMMON_DIALECTS
    # BigQuery's triple quotes end a string where no other database does.
    bigquery = () if "'''" in text or '"""' in text else ("bigquery",)
    return ("mysql", "sqlite", *bigquery, "postgres", "tsql", "")


def _parse_in_dialects(texts: dict[str, None], dialects: tuple[str, ...], safe: Globs) -> Iterator[Sql]:
    for text in texts:
        for dialect in dialects:
            try:
                analysis = _read(
                    text, dialect, safe, needs_semicolons=len(dialects) == 1 and dialect not in ("tsql", "fabric")
                )
            except _LimitError:
                raise
            except RecursionError:
                raise _LimitError("the SQL nests too deep") from None
            except Exception:  # sqlglot also raises built-in exceptions on unexpected text
                continue
            yield analysis


def _read(text: str, name: str, safe: Globs, *, needs_semicolons: bool, explained: bool = False) -> Sql:
    dialect = sqlglot.Dialect.get_or_raise(name)
    result: Sql = {"readOnly": True, "tables": [], "statements": [], "unsafeFunctions": []}
    for tokens in _statements(dialect.tokenize(text)):
        verb = next(token.text for token in tokens if token.text != "(").lower().split()[0]
        tree = _tree(dialect, tokens, text)
        if tree is None or (isinstance(tree, exp.Condition | exp.Alias) and not isinstance(tree, exp.Query)):
            if verb not in sql_words.STATEMENTS:
                raise sqlglot.ParseError("not a statement")
            read_only = False
        elif isinstance(tree, exp.Command) and verb == "explain" and not explained:
            inner = _EXPLAIN_OPTIONS.sub("", tree.text("expression"), count=1)
            analysis = _read(inner, name, safe, needs_semicolons=needs_semicolons, explained=True)
            read_only = analysis["readOnly"] and bool(analysis["statements"])
            result["tables"] += analysis["tables"]
            result["unsafeFunctions"] += analysis["unsafeFunctions"]
        elif isinstance(tree, exp.Command):
            read_only = verb == "show" and bool(re.fullmatch(r"[\w\s.`'%]*", tree.text("expression")))
            result["tables"] += _mentioned_tables(tree.text("expression"))
        elif verb == "pragma":
            read_only = _only_reports([token.text.lower() for token in tokens[1:]])
        else:
            nodes = list(tree.walk())
            unsafe = [each for each in map(_unsafe_function, nodes) if each and not safe.match(each)]
            result["unsafeFunctions"] += dict.fromkeys(unsafe)
            read_only = isinstance(tree, _READ_ONLY_ROOTS) and not unsafe
            read_only &= not any(_writes_or_opens_file(node, text) for node in nodes)
            read_only &= verb == "show" or not _has_writing_word(tokens, text, needs_semicolons)
            result["tables"] += _tables(tree)
            if verb == "with":
                verb = "select" if isinstance(tree, exp.Query) else tree.key
        result["readOnly"] &= read_only
        result["statements"].append(verb)
    return result


def _tree(dialect: Any, tokens: list[Any], text: str) -> Any:
    """Parse one statement with a limit on the number of nodes, because sqlglot can backtrack exponentially."""
    # sqlglot takes the `%` of `LIMIT n % 2` for "percent". Any other operator gives the same analysis.
    for token, following in pairwise(tokens):
        if token.token_type == sqlglot.TokenType.MOD and following.token_type == sqlglot.TokenType.NUMBER:
            token.token_type = sqlglot.TokenType.SLASH
    try:
        (tree,) = dialect.parser(max_nodes=_NODES_PER_TOKEN * len(tokens) + _SPARE_NODES).parse(tokens, text)
    except sqlglot.ParseError as error:
        if str(error).startswith("Maximum number of AST nodes"):
            raise _LimitError("the SQL is too intricate to parse in time proportional to its length") from None
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        raise
    return tree


def _statements(tokens: list[Any]) -> Iterator[list[Any]]:
    kinds = sqlglot.TokenType
    opening, closing = (kinds.L_PAREN, kinds.L_BRACKET, kinds.L_BRACE), (kinds.R_PAREN, kinds.R_BRACKET, kinds.R_BRACE)
    statement = []
    depth = 0
    for token in tokens:
        depth = max(0, depth + (token.token_type in opening) - (token.token_type in closing))
        if depth > MAX_DEPTH:
            raise _LimitError(f"the SQL nests more than {MAX_DEPTH} deep")
        if token.token_type != kinds.SEMICOLON:
            statement.append(token)
        elif statement:
            yield statement
            statement = []
    if statement:
        yield statement


def _has_writing_word(tokens: list[Any], text: str, needs_semicolons: bool) -> bool:
    """Look for write keywords.

    SQL Server needs no semicolon, so in `SELECT 1 DELETE FROM t` the apparent alias starts a statement.
    """
    words = [text[token.start : token.end + 1].lower() for token in tokens]
    # `TABLE(f(…))` reads the rows of a function, which is judged by itself.
    words = [
        "" if word == "table" and words[at + 1 : at + 4 : 2] == ["(", "("] else word for at, word in enumerate(words)
    ]
    return any(
        _LEADING_NUMBER.sub("", word)
        in (
            sql_words.WRITING if needs_semicolons or last in sql_words.BEFORE_NAMES else sql_words.WRITING_IN_SQL_SERVER
        )
        for last, word in pairwise(["", *words])
    )


def _only_reports(pragma: list[str]) -> bool:
    """Whether the words after `PRAGMA` only read. With a value, most pragmas change a setting."""
    name, *value = (pragma[2:] if pragma[1:2] == ["."] else pragma) or [""]
    return name in sql_words.READ_ONLY_PRAGMAS or (not value and name in sql_words.SETTING_PRAGMAS)


def _unsafe_function(node: Any) -> str | None:
    """The name of the function that `node` calls, unless it is known to have no side effect."""
    if not isinstance(node, exp.Func):
        return None
    is_anonymous = isinstance(node, exp.Anonymous | exp.AnonymousAggFunc)
    name: str = (node.name if is_anonymous else node.sql_name()).lower()
    parent, schema = node.parent, ""
    if isinstance(parent, exp.Table) and node.arg_key == "this":
        schema = ".".join(filter(None, (parent.catalog, parent.db))).lower()
    elif is_anonymous and isinstance(parent, exp.Dot) and node.arg_key == "expression":
        schema = _qualifier(parent.this)
    if schema not in ("", sql_functions.BUILT_IN_SCHEMA):
        name = f"{schema}.{name}"
    elif not is_anonymous:
        return name if node.key.startswith(sql_functions.EXTERNAL) else None
    return None if name in sql_functions.PURE else name


def _qualifier(node: Any) -> str:
    """The `a.b` of `a.b.f()`, or `?` if it is not a short dotted name."""
    names: list[str] = []
    while isinstance(node, exp.Dot) and len(names) < _MAX_QUALIFIERS:
        names, node = [node.name, *names], node.this
    first = [part.name for part in node.parts] if isinstance(node, exp.Column) else [node.name]
    return ".".join(first + names).lower() if isinstance(node, exp.Column | exp.Identifier) else "?"


def _writes_or_opens_file(node: Any, text: str) -> bool:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        # DuckDB reads such a name as a file or URL, and so does Spark after a format, as in csv.`a.txt`.
        # Backticks around the whole name are how BigQuery quotes it.
        is_bigquery_name = not node.db and text[node.this.meta.get("start", 0)] == "`"
        return "/" in node.name or ("." in node.name and not is_bigquery_name)
    return isinstance(node, _WRITES)


def _tables(tree: Any) -> Iterator[str]:
    """Every table named, except where the name means a `WITH` query that is in scope."""
    stack: list[tuple[Any, _Scope]] = [(tree, ())]
    while stack:
        node, scope = stack.pop()
        clause = next((child for child in node.iter_expressions() if isinstance(child, exp.With)), None)
        outer = scope
        if clause:
            order: dict[tuple[str, bool], int] = {}
            for position, query in enumerate(clause.expressions):
                order.setdefault(_key(query.args["alias"].this), position)
                stack.append((query, (*outer, (order, position + bool(clause.args.get("recursive"))))))
            scope = (*outer, (order, len(clause.expressions)))
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            key = _key(node.this)
            written_to = node.arg_key == "this" and isinstance(node.parent, (*_WRITES, exp.Schema))
            if node.db or written_to or not any(order.get(key, seen) < seen for order, seen in scope):
                yield ".".join(part.name for part in node.parts).lower()
        elif isinstance(node, exp.In) and isinstance(node.args.get("field"), exp.Column):
            yield ".".join(part.name for part in node.args["field"].parts).lower()  # SQLite's `x IN table`
        stack += [(child, scope) for child in node.iter_expressions() if child is not clause]


def _mentioned_tables(text: str) -> list[str]:
    """Guess the tables of a statement that sqlglot cannot parse, such as `REPLACE INTO`."""
    return [re.sub(r'["`\[\]]', "", name).lower() for name in _MENTIONED_TABLE.findall(text)]


# For each enclosing `WITH`: the position of each name that it defines, and how many of those names are in scope.
_Scope = tuple[tuple[dict[tuple[str, bool], int], int], ...]


def _key(identifier: Any) -> tuple[str, bool]:
    """A key for comparing names.

    Databases fold case differently, so only identical spelling and quoting is a sure match.
    """
    return identifier.name, bool(identifier.args.get("quoted"))

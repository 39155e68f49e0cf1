import logging
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails.functions.sql import parse_sql

DIALECTS = [None, "postgres", "mysql", "sqlite"]


def is_read_only(text, dialect):
    try:
        return parse_sql(text, dialect)["readOnly"]
    except ValueError:
        return False


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSELECT 1;\r\n",
        "select count(*), lower(a), coalesce(b, 0), now(), replace(a, 'x', 'y') from t group by 2",
        "SELECT 'DROP TABLE t; it''s', '''', updated_at FROM t -- delete\n/* drop */",
        "WITH a AS (SELECT 1) SELECT * FROM a UNION SELECT 2",
        "SELECT rank() OVER (ORDER BY a), CASE WHEN a THEN 1 END FROM t WHERE a IN (SELECT b FROM u)",
        "SELECT * FROM a" + " CROSS JOIN b" * 20 + " LEFT JOIN c ON 1 = 1" * 20,
        "EXPLAIN SELECT * FROM t",
        "SELECT 1; SELECT 2",
    ],
)
def test_queries_are_read_only(text, dialect):
    assert parse_sql(text, dialect)["readOnly"]


@pytest.mark.parametrize("text", ["SHOW TABLES", "DESCRIBE t", "PRAGMA table_info(t)", "SELECT `a` FROM `t`"])
def test_looking_at_the_schema_is_read_only(text):
    assert parse_sql(text)["readOnly"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "text",
    [
        *["DELETE FROM t", "update t set a = 1", "INSERT INTO t SELECT 1", "DROP TABLE t", "TRUNCATE t", "VACUUM"],
        *["SELECT 1; DROP TABLE t", "SELECT 1 -- x\r; DROP TABLE t", "CALL p()", "SET a = 1", "COPY t TO 'f'"],
        *["WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "WITH a AS (SELECT 1) INSERT INTO t VALUES (1)"],
        *["EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN (ANALYZE) UPDATE t SET a = 1", "EXPLAIN ANALYZE EXECUTE p"],
        *["SELECT * INTO u FROM t", "SELECT 1 INTO OUTFILE 'f'", "SELECT 1into u", "SELECT 1.into u", "SELECT @a := 1"],
        *["SELECT * FROM t FOR UPDATE", "SELECT * FROM t FOR SHARE", "PRAGMA user_version = 1", "ATTACH 'f' AS a"],
        *["SELECT nextval('s')", "SELECT pg_sleep(9)", "SELECT sleep(9)", "SELECT mine()", "SELECT s.lower(a)"],
        *["SELECT * FROM dblink('a', 'b')", "SELECT load_extension('a')", "SELECT * FROM read_csv('f')"],
        *["SELECT 1 /*!50000 ; DROP TABLE t */", "SELECT 1 /*M! , sleep(9) */", "SELECT 1 DELETE FROM t"],
        *["SELECT 1 /* /* */ ; DROP TABLE t; -- */", "SELECT 1 {# ; DROP TABLE t; #}", "SELECT * FROM 'a.csv'"],
    ],
)
def test_writes_and_unknown_statements_are_not_read_only(text, dialect):
    assert not is_read_only(text, dialect)


@pytest.mark.parametrize(
    ("text", "harmless_in"),
    [
        ("SELECT 'a\\'; DROP TABLE t; -- '", "mysql"),
        ("SELECT 'a\\''; DROP TABLE t; -- '", "postgres"),
        ("SELECT $$; DROP TABLE t; $$", "postgres"),
        ("SELECT 1 --1; DROP TABLE t", "postgres"),
        ("SELECT 1 # 2; DROP TABLE t", "mysql"),
        ("SELECT [a; DROP TABLE t; b]", "sqlite"),
        ("SELECT 1 SHUTDOWN", "postgres"),
    ],
)
def test_text_that_databases_read_differently_needs_a_dialect(text, harmless_in):
    assert not is_read_only(text, None)
    assert is_read_only(text, harmless_in)


def test_sqlite_agrees_on_what_it_reads():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (a); CREATE TABLE u (a); CREATE TABLE v (a)")
    read = set()
    database.set_authorizer(lambda action, name, *_: (action == sqlite3.SQLITE_READ and read.add(name)) or 0)
    for text in (
        "SELECT (SELECT a FROM u), a FROM t",
        "WITH u AS (SELECT a FROM t) SELECT a FROM u",
        "SELECT a FROM (WITH u AS (SELECT 1 AS a) SELECT a FROM u) UNION SELECT a FROM u",
        "SELECT a FROM t WHERE a IN v",
    ):
        read.clear()
        database.execute(text)
        assert parse_sql(text, "sqlite")["tables"] == sorted(read)
    database.close()


@pytest.mark.parametrize(
    ("text", "tables", "statements"),
    [
        ('SELECT * FROM Shop.Orders o JOIN "Users" u ON 1 = 1', ["shop.orders", "users"], ["select"]),
        ("WITH t AS (SELECT * FROM t) SELECT * FROM t", ["t"], ["select"]),
        ("WITH RECURSIVE r AS (SELECT 1 UNION SELECT * FROM r) SELECT * FROM r", [], ["select"]),
        ("WITH t AS (SELECT 1) DELETE FROM t; DROP TABLE u", ["t", "u"], ["delete", "drop"]),
        ("REPLACE INTO t SELECT * FROM u", ["t", "u"], ["replace"]),
        ("SELECT * FROM t INTO OUTFILE 'f'", ["t"], ["select"]),
        ("EXPLAIN SELECT * FROM t", ["t"], ["explain"]),
        ("SELECT 1 /*! UNION SELECT a FROM t */", ["t"], ["select"]),
    ],
)
def test_tables_and_statements_are_listed(text, tables, statements):
    result = parse_sql(text)
    assert (result["tables"], result["statements"]) == (tables, statements)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SELECT 'hidden", "syntax error"),
        ("hidden words", "syntax error"),
        (" ; -- hidden", "no statement"),
        ("SELECT 1\0", "NUL"),
        pytest.param("SELECT " + "(" * 100, "nests", id="brackets"),
        pytest.param("SELECT " + "NOT " * 5000 + "1", "nests", id="recursion"),
        pytest.param("SELECT * FROM a" + " JOIN b" * 50, "intricate", id="backtracking"),
        pytest.param("SELECT 1" + " " * 200_000, "longer", id="length"),
    ],
)
def test_what_cannot_be_read_is_refused_without_quoting_it(text, cause):
    with pytest.raises(ValueError, match=cause) as error:
        parse_sql(text)
    assert "hidden" not in str(error.value)


def test_an_unknown_dialect_is_an_error():
    with pytest.raises(ValueError, match=r"dialect is not one of .*postgres"):
        parse_sql("SELECT 1", "postgress")


def test_nothing_is_logged_but_the_host_can_still_log(caplog):
    with ThreadPoolExecutor(4) as pool:
        assert not any(result["readOnly"] for result in pool.map(parse_sql, ["VACUUM t"] * 40))
    logging.getLogger("sqlglot").warning("the host's own")
    assert caplog.messages == ["the host's own"]


def test_plain_comments_and_names_need_no_dialect():
    for text in ("--rows for ann\nSELECT 1;", "SELECT a --the name\nFROM t --all", "SELECT a, commit FROM backup"):
        assert is_read_only(text, None)
    for text in (
        "SELECT abs --sleep\n(9)",
        "SELECT 1 --a into b",
        "--a\nSELECT 1 --a; DROP TABLE t",
        "SELECT a commit",
    ):
        assert not is_read_only(text, None)


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("SELECT DATE('now', '-7 days')", "sqlite"),
        ("PRAGMA user_version", "sqlite"),
        ("PRAGMA main.table_info(t)", "sqlite"),
        ("SELECT a FROM t LIMIT 2 - (SELECT count(*) FROM t) % 2", "sqlite"),
        ("SELECT USER()", "mysql"),
        ("SELECT to_regclass('t'), pg_catalog.pg_get_userbyid(1)", "postgres"),
        ("SELECT ST_DWithin(a, b, 1), time_bucket('1h', c)", "postgres"),
        ("SELECT * FROM TABLE(FLATTEN(input => a))", "snowflake"),
        ("SELECT SAFE.PARSE_DATE('%Y', a), NET.HOST(b), HLL_COUNT.MERGE(c) FROM `p-1.d.t_*`", "bigquery"),
        ("SELECT `Share (%)`, `a/b` FROM `p-1.d.t`", None),
    ],
)
def test_built_in_functions_and_quoted_names_are_read_only(text, dialect):
    assert is_read_only(text, dialect)


@pytest.mark.parametrize(
    ("text", "dialect", "names"),
    [
        ("SELECT st_mine(a)", "postgres", ["st_mine"]),
        ("SELECT pg_catalog.pg_terminate_backend(1)", "postgres", ["pg_terminate_backend"]),
        ("SELECT safe.lower(a)", "postgres", ["safe.lower"]),
        ("EXPLAIN SELECT setval('s', 1)", "postgres", ["setval"]),
        ("SELECT * FROM TABLE(mine(1))", "snowflake", ["mine"]),
        ("SELECT * FROM s.mine(1, 2)", "postgres", ["s.mine"]),
        ("SELECT * FROM TABLE('t')", "snowflake", []),
        ("SELECT * FROM csv.`a.txt`", "spark", []),
        ("PRAGMA user_version(2)", "sqlite", []),
        ("PRAGMA main.journal_mode = off", "sqlite", []),
    ],
)
def test_a_refusal_names_the_unsafe_functions(text, dialect, names):
    result = parse_sql(text, dialect)
    assert (result["readOnly"], result["unsafeFunctions"]) == (False, names)


@pytest.mark.parametrize(
    ("call", "name"),
    [("a.f()", "a.f"), ("A.b.c.f()", "a.b.c.f"), ("(pg_catalog).now2()", "?.now2"), ("g().f()", "?.f")],
)
def test_a_function_is_named_with_its_schema(call, name):
    assert name in parse_sql(f"select {call}", "postgres")["unsafeFunctions"]

# Keeps database tools to reading, and optionally to some tables.
name: sql
vars:
  # The tools that run SQL, and the arguments that hold it. A call must have one.
  tools: [sql, run_sql, execute_sql, run_query, execute_query, query_database, read_query, write_query, sql_db_query,
    sql_query, query_sql, run_sql_query, execute_sql_query]
  arguments: [query, sql, statement]
  # A sqlglot dialect, such as postgres or mysql. If empty, SQL is read-only only if the main databases parse it alike.
  dialect: ""
  # Your own functions that have no side effect, named as queries name them: `my_score`, `stats.median`, `geo_*`.
  safe_functions: []
  # What happens to a statement that is not known to be read-only: deny or ask.
  writes: deny
  # Kinds of statement that are denied even with `writes: ask`.
  never: [drop, truncate, alter, grant, revoke]
  # If not empty, the only tables that may be used. These are globs, qualified as the query qualifies them.
  tables: []
  # Tables that may not be used, in any schema.
  hidden: []
defs:
  given: vars.arguments.filter(a, args[?a].orValue(null) != null).map(a, args[a])
  queries: defs.given.filter(q, type(q) == string).map(q, sql(q, vars.dialect, vars.safe_functions))
  writes: defs.queries.exists(q, !q.readOnly)
  functions: defs.queries.map(q, q.unsafeFunctions).flatten()
  cause: >
    size(defs.functions) == 0 ? "" : "the function `" + defs.functions[0] + "` is not known to be free of side effects; "
  barred: >
    defs.queries.map(q, q.tables).flatten().filter(t,
      size(vars.tables) > 0 && !t.glob(vars.tables.map(p, p.lower()))
      || ("." + t).glob(vars.hidden.map(p, "*." + p.lower()))
      || t.normalize() in vars.hidden.map(p, cel.bind(parts, p.lower().normalize().split("."),
        lists.range(size(parts)).map(i, parts.slice(i, size(parts)).join(".")))).flatten())
rules:
  - id: no-query
    tool: ${vars.tools}
    when: size(defs.given) == 0 || defs.given.exists(q, type(q) != string)
    effect: deny
    reason: give the SQL as one string, in one of the arguments ${vars.arguments.join(", ")}
  - id: write
    tool: ${vars.tools}
    when: vars.writes != "ask" && defs.writes
    effect: deny
    reason: >-
      ${defs.cause}only plain reads may be run; use SELECT with built-in functions, or tell the user what you would
      change
  - id: write-ask
    tool: ${vars.tools}
    when: vars.writes == "ask" && defs.writes
    effect: ask
    reason: ${defs.cause}this may change the database, so it needs approval
  - id: never
    tool: ${vars.tools}
    when: defs.queries.exists(q, q.statements.exists(s, s in vars.never))
    effect: deny
    reason: ${vars.never.join(", ")} statements may not be run; tell the user what you would change
  - id: table
    tool: ${vars.tools}
    when: size(defs.barred) > 0
    effect: deny
    reason: the table `${defs.barred[0]}` may not be used

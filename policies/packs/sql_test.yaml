policy: pack:sql
tests:
  - {tool: run_sql, args: {query: SELECT count(*) FROM orders}, expect: allow}
  - {tool: run_sql, args: {text: SELECT 1}, expect: {effect: deny, rules: no-query}}
  - {tool: run_sql, args: {query: [DROP TABLE a]}, expect: {effect: deny, rules: no-query}}
  - {tool: run_sql, args: {sql: SELECT 1; DELETE FROM orders}, expect: {effect: deny, rules: write}}
  - {vars: {dialect: postgres}, tool: run_sql, args: {query: SELECT $$a$$}, expect: allow}
  - name: writes can be asked about, but not all
    vars: {writes: ask}
    steps:
      - {tool: run_sql, args: {query: UPDATE a SET b = 1}, expect: {effect: ask, rules: write-ask}}
      - {tool: run_sql, args: {query: DROP TABLE a}, expect: {effect: deny, rules: [write-ask, never]}}
      - {tool: run_sql, args: {query: TRUNCATE TABLE a}, expect: deny}
      - {tool: run_sql, args: {query: ALTER TABLE a DROP COLUMN b}, expect: deny}
      - {tool: run_sql, args: {query: GRANT ALL ON a TO b}, expect: deny}
  - name: lists of tables
    vars: {tables: [Orders, shop.*], hidden: [staff]}
    steps:
      - {tool: run_sql, args: {query: "SELECT * FROM orders, shop.items"}, expect: allow}
      - {tool: run_sql, args: {query: SELECT (SELECT a FROM users) FROM orders}, expect: {effect: deny, rules: table}}
      - {tool: run_sql, args: {query: SELECT * FROM Shop.Staff}, expect: {effect: deny, reason: "`shop.staff`"}}
  - {vars: {hidden: [hr.pay]}, tool: run_sql, args: {query: SELECT * FROM pay}, expect: deny}
  - {tool: run_sql, args: {query: SELECT my_score(a) FROM t}, expect: {effect: deny, reason: "`my_score`"}}
  - name: your own functions
    vars: {safe_functions: [My_Score, stats.*]}
    steps:
      - {tool: run_sql, args: {query: "SELECT my_score(a), stats.median(a) FROM t"}, expect: allow}
      - {tool: run_sql, args: {query: SELECT other.my_score(a) FROM t}, expect: {effect: deny, reason: other.my_score}}
      - {tool: run_sql, args: {query: SELECT my_score(pg_sleep(9))}, expect: {effect: deny, reason: "`pg_sleep`"}}

// The report's data is in the page. The console has the same three queries, and answers them on the server.
const source = (() => {
  const data = JSON.parse(document.getElementById("data").textContent);
  const page = (found, { offset, limit }) => ({ total: found.length, items: found.slice(offset, offset + limit) });
  const isPerson = (name, wanted) => name === wanted || (wanted.startsWith("#") && name.endsWith(wanted));
  const words = (row) => [row.event, row.state, ...row.remarks, ...row.changes.flat(), row.problem, row.origin, row.record];
  const tests = {
    effect: (row, effect) => row.effect === effect || row.state === effect,
    tool: (row, tool) => row.tool === tool,
    rule: (row, rule) => row.rules.includes(rule),
    user: (row, user) => row.people.some((name) => isPerson(name, user)),
    session: (row, session) => row.session === session,
    id: (row, id) => row.id === id || row.answers === id,
    since: (row, day) => row.time.slice(0, 10) >= day,
    until: (row, day) => row.time.slice(0, 10) <= day,
    search(row, text) {
      row.searchable ??= words(row).join("\n").toLowerCase();
      return [text, JSON.stringify(text).slice(1, -1)].some((form) => row.searchable.includes(form.toLowerCase()));
    },
  };
  const held = new Map();
  for (const row of data.rows) if (row.effect !== "note") held.set(row.session, (held.get(row.session) ?? 0) + 1);
  return {
    maskingHint:
      "Addresses, phone numbers and secrets are masked in the log, so this page cannot find them. " +
      "To see one person's decisions, run: guardrails audit report --user ADDRESS",
    overview: async () => ({ ...data, held: [...held.values()].reduce((sum, count) => sum + count, 0) }),
    async rows(query) {
      const chosen = Object.keys(tests).filter((name) => query[name]);
      const showsNotes = query.effect === "note" || query.id;
      const found = data.rows.filter(
        (row) => (showsNotes || row.effect !== "note") && chosen.every((name) => tests[name](row, query[name])),
      );
      return page(query.oldest ? found : found.reverse(), query);
    },
    async sessions(query) {
      const text = (query.search ?? "").toLowerCase();
      const found = data.sessions.filter(([name]) => (query.session ? name === query.session : name.toLowerCase().includes(text)));
      return page(found.map(([name, counts]) => ({ name, counts, held: held.get(name) ?? 0 })), query);
    },
  };
})();

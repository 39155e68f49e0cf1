"use strict";
// Logged text enters the page only as text nodes, through `el`.

const $ = (id) => document.getElementById(id);
const { logs, filters, stats, chain, buckets, rows, traces } = JSON.parse($("data").textContent);
const EFFECTS = ["allow", "rewrite", "ask", "deny"];
const PAGE = 50;
const MAX_COLUMNS = 90;
const STEPS = { second: 1, minute: 60, hour: 3600, day: 86400 };

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) if (child !== null) node.append(child);
  return node;
}

function button(className, action, ...children) {
  return Object.assign(el("button", className, ...children), { onclick: action });
}

function fill(tone, side, share) {
  const node = el("div", `fill ${tone}`);
  node.style[side] = `${100 * share}%`;
  return node;
}

function folded(className, summary, text) {
  const node = el("details", className, el("summary", "", summary));
  node.addEventListener("toggle", () => node.append(el("pre", "", text)), { once: true });
  return node;
}

const number = (value) => value.toLocaleString("en");
const some = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const clock = (time) => time.slice(0, 19).replace("T", " ");
const muted = (text) => el("span", "muted", text);
const badge = (tone, text = tone) => el("span", `badge ${EFFECTS.includes(tone) ? tone : ""}`, text);
const put = (id, nodes, otherwise) => $(id).replaceChildren(...(nodes.length ? nodes : [muted(otherwise)]));

function showHeader() {
  const period = stats.first ? [`${clock(stats.first)} to ${clock(stats.last)} UTC`] : [];
  $("scope").textContent = [logs.join(", "), ...period, ...filters].join(" · ");
  if (chain.unchecked) {
    $("chain").append(badge("ask", "Chain not checked"), el("code", "muted", chain.unchecked));
  } else if (chain.problems.length) {
    $("chain").append(badge("deny", "Chain does not verify"));
    $("problems").append(...chain.problems.map((problem) => el("li", "", problem)));
    $("problems").hidden = false;
  } else {
    const label = `Chain intact, ${chain.keyed ? "under the key" : "without a key"}`;
    $("chain").append(badge("allow", label), el("code", "muted", `head ${chain.head}`));
  }
  const total = (effect, label, value) =>
    button(`card ${effect}`, () => filterBy("effect", effect), muted(label), el("strong", "", number(value)));
  const labels = { allow: "Allowed", rewrite: "Rewritten", ask: "Asked", deny: "Denied" };
  $("totals").append(
    total("", "Decisions", stats.decisions),
    ...EFFECTS.map((effect) => total(effect, labels[effect], stats.effects[effect])),
  );
}

function showChart() {
  if (!buckets.length) return put("chart", [], "No decisions.");
  const seconds = (start) => Date.parse(start + "1970-01-01T00:00:00Z".slice(start.length)) / 1000;
  const [first, last] = [stats.first, stats.last].map((time) => seconds(time.slice(0, buckets[0][0].length)));
  const finest = { 19: 1, 16: 60, 13: 3600 }[buckets[0][0].length] ?? 86400;
  const steps = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400];
  const least = Math.max(finest, (last - first) / MAX_COLUMNS);
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400;
  const origin = Math.floor(first / step) * step;
  const indexOf = (time) => Math.floor((time - origin) / step);
  const columns = Array.from({ length: indexOf(last) + 1 }, () => EFFECTS.map(() => 0));
  for (const [start, effect, count] of buckets) columns[indexOf(seconds(start))][EFFECTS.indexOf(effect)] += count;
  const peak = Math.max(...columns.map((counts) => counts.reduce((sum, count) => sum + count)));
  const label = (index) =>
    clock(new Date((origin + index * step) * 1000).toISOString()).slice(0, step < 60 ? 19 : step < 86400 ? 16 : 10);
  $("chart").append(el("span", "peak muted", number(peak)));
  columns.forEach((counts, index) => {
    const parts = counts.map((count, at) => (count ? fill(EFFECTS[at], "height", count / peak) : null));
    const title = [label(index), ...counts.map((count, at) => `${EFFECTS[at]}: ${number(count)}`)].join("\n");
    $("chart").append(Object.assign(el("div", "column", parts), { title }));
  });
  const ticks = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (columns.length - 1))));
  $("axis").append(...[...ticks].map((index) => el("span", "", label(index))));
  const [unit, length] = Object.entries(STEPS).findLast(([, size]) => step >= size);
  $("step").textContent = `per ${step === length ? unit : some(step / length, unit)}, UTC`;
}

function showRanks() {
  const ranked = (items, filter) =>
    items.map((item) => {
      const bar = el("div", "bar", EFFECTS.map((effect) => fill(effect, "width", item[effect] / items[0].total)));
      return button("rank", () => filterBy(filter, item.name), el("code", "", item.name), muted(number(item.total)), bar);
    });
  put("rules", ranked(stats.rules, "rule"), "No rule matched.");
  put("tools", ranked(stats.tools, "tool"), "No tool was called.");
  const point = (rule, mark, text = null) =>
    button("rank", () => filterBy("rule", rule), el("code", "", rule), mark, text && el("p", "muted", text));
  const unused = stats.never_matched;
  const points = [
    ...stats.errors.map((error) => point(error.rule, badge("deny", some(error.total, "error")), error.cause)),
    ...stats.shadow.map((rule) => point(rule.name, badge("ask", some(rule.total, "shadow hit")))),
    ...unused.slice(0, PAGE).map((rule) => el("div", "rank", el("code", "", rule), badge("", "never matched"))),
    ...(unused.length > PAGE ? [muted(`and ${number(unused.length - PAGE)} more that never matched`)] : []),
  ];
  put("attention", points, "No evaluation errors, shadow hits or unused rules.");
}

function describe(row) {
  const change = ([path, before, after]) =>
    el("div", "change", el("code", "", `${path}: `, el("del", "", before), " → ", el("ins", "", after)));
  const remarks = row.remarks.map((remark) => el("p", "muted", remark));
  return el("div", "event", folded("", el("code", "", row.event), row.record), remarks, row.changes.map(change));
}

function showRows(limit = PAGE) {
  const [text, effect, tool, rule] = ["search", "effect", "tool", "rule"].map((id) => $(id).value);
  const needle = text.trim().toLowerCase();
  const matching = rows.filter(
    (row) =>
      (!effect || row.effect === effect) &&
      (!tool || row.tool === tool) &&
      (!rule || row.rules.includes(rule)) &&
      (!needle || (row.searchable ??= `${row.event}\n${row.record}`.toLowerCase()).includes(needle)),
  );
  const line = (row) => {
    const session = button("", () => (showTab("sessions"), openSession(row.session)), row.session);
    const cells = [clock(row.time), badge(row.effect), row.session ? session : null, describe(row)];
    return el("tr", "", cells.map((cell) => el("td", "", cell)));
  };
  $("rows").replaceChildren(...matching.slice(-limit).reverse().map(line));
  $("matches").textContent = some(matching.length, "decision");
  Object.assign($("more"), { hidden: matching.length <= limit, onclick: () => showRows(limit + 4 * PAGE) });
}

function filterBy(id, value) {
  for (const each of ["search", "effect", "tool", "rule"]) $(each).value = each === id ? value : "";
  showRows();
  showTab("decisions");
  $("explorer").scrollIntoView({ behavior: "smooth" });
}

function setUpFilters() {
  const names = (group) => stats[group].map((item) => item.name);
  const choices = {
    effect: EFFECTS,
    tool: [...names("tools"), ...rows.map((row) => row.tool)].sort(),
    rule: [...names("rules"), ...names("shadow"), ...rows.flatMap((row) => row.rules)].sort(),
  };
  for (const [id, values] of Object.entries(choices)) {
    for (const value of new Set(values)) if (value) $(id).append(new Option(value, value));
  }
  for (const id of ["search", "effect", "tool", "rule"]) $(id).oninput = () => showRows();
}

/** Fill a list of choices; returns a function that opens one by its key. */
function chooser(id, entries, label, open) {
  const buttons = new Map();
  const choose = (key) => {
    for (const [each, node] of buttons) node.setAttribute("aria-current", each === key);
    open(key, entries.get(key));
  };
  for (const [key, entry] of entries) buttons.set(key, button("", () => choose(key), label(key, entry)));
  put(id, [...buttons.values()], "None.");
  if (entries.size) choose(entries.keys().next().value);
  return choose;
}

function setUpSessions() {
  const sessions = new Map(rows.toReversed().map((row) => [row.session, []]));
  for (const row of rows) sessions.get(row.session).push(row);
  const name = (session) => session || "(no session)";
  const label = (session, steps) => {
    const counts = EFFECTS.slice(1).map((effect) => [effect, steps.filter((row) => row.effect === effect).length]);
    const marks = counts.filter(([, count]) => count).map(([effect, count]) => badge(effect, `${count} ${effect}`));
    return [el("b", "", name(session)), muted(some(steps.length, "step")), ...marks];
  };
  const step = (row) =>
    el("div", `step ${row.effect}`, badge(row.effect), " ", muted(row.time.slice(0, 23).replace("T", " ")), describe(row));
  return chooser("session-list", sessions, label, (session, steps) => {
    const users = [...new Set(steps.map((row) => row.user))].filter(Boolean).slice(0, 5);
    const title = el("h3", "", name(session), users.length ? muted(` · user ${users.join(", ")}`) : null);
    $("timeline").replaceChildren(title, ...steps.map(step));
  });
}

function setUpTraces() {
  $("traces-tab").hidden = !traces.events;
  const duration = (ms) => (ms === null ? "" : ms < 1000 ? `${number(ms)} ms` : `${(ms / 1000).toFixed(2)} s`);
  const label = (id, spans) => [
    el("b", "", spans[0].title || id),
    muted(`${clock(spans[0].time)} · ${some(spans.length, "span")}`),
  ];
  chooser("trace-list", new Map(traces.list.map((trace) => [trace.id, trace.spans])), label, (id, spans) => {
    // An event with a duration is recorded when its work ends.
    const ends = spans.map((span) => Date.parse(span.time) || 0);
    const origin = Math.min(...spans.map((span, index) => ends[index] - span.ms));
    const whole = Math.max(...ends) - origin || 1;
    const line = (span, index) => {
      const tone = span.failed ? "deny" : EFFECTS.includes(span.effect) ? span.effect : "";
      const name = el("span", "", badge(tone, span.kind), " ", span.title);
      name.style.paddingLeft = `${Math.min(span.depth, 12) * 18}px`;
      const bar = fill(tone || "rewrite", "width", span.ms / whole);
      bar.style.marginLeft = `min(${(100 * (ends[index] - span.ms - origin)) / whole}%, 100% - 3px)`;
      return folded("span", [name, el("div", "bar", bar), muted(duration(span.ms))], span.payload);
    };
    $("spans").replaceChildren(el("h3", "", `Trace ${id}`), ...spans.map(line));
  });
}

function showTab(chosen) {
  for (const id of ["decisions", "sessions", "traces"]) {
    $(id).hidden = id !== chosen;
    $(`${id}-tab`).setAttribute("aria-selected", id === chosen);
    $(`${id}-tab`).onclick = () => showTab(id);
  }
  const spans = traces.list.reduce((sum, trace) => sum + trace.spans.length, 0);
  const [held, all] = chosen === "traces" ? [spans, traces.events] : [rows.length, stats.decisions];
  $("partial").hidden = held === all;
  $("partial").textContent =
    chosen === "traces"
      ? `This page holds ${number(held)} of ${some(all, "event")}, from the latest traces.`
      : `The figures above cover all ${some(all, "decision")}. The table and timelines hold ${number(held)}: the latest ` +
        "allows and, further back, the latest other decisions. For others, make a report with --session or --until.";
}

showHeader();
showChart();
showRanks();
setUpFilters();
showRows();
const openSession = setUpSessions();
setUpTraces();
showTab("decisions");

// The figures at the top of the page, and the helpers that every view uses.
// Logged text enters the page only as text nodes, through `el`.

const $ = (id) => document.getElementById(id);
const EFFECTS = ["allow", "rewrite", "ask", "deny"];
const PAGE = 50;
const MAX_COLUMNS = 90;
const STEPS = { second: 1, minute: 60, hour: 3600, day: 86400 };

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

/** Everything that the page shows is named in its address, so that Back, reloading and sharing a link all work. */
const address = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
const link = (className, place, ...children) => Object.assign(el("a", className, ...children), { href: address(place) });

function fill(tone, side, share) {
  const node = el("div", `fill ${tone}`);
  node.style[side] = `${100 * share}%`;
  return node;
}

const number = (value) => value.toLocaleString("en");
const some = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const clock = (time) => time.slice(0, 19).replace("T", " ");
const muted = (text) => el("span", "muted", text);
const badge = (tone, text = tone) => el("span", `badge ${EFFECTS.includes(tone) ? tone : ""}`, text);
const put = (id, nodes, otherwise) => $(id).replaceChildren(...(nodes.length ? nodes : [muted(otherwise)]));

function showHeader({ logs, filters = [], stats }) {
  const period = stats.first ? [`${clock(stats.first)} to ${clock(stats.last)} UTC`] : [];
  $("scope").textContent = [logs.join(", "), ...period, ...filters].join(" · ");
  const total = (effect, label, value) =>
    link(`card ${effect}`, { view: "decisions", effect }, muted(label), el("strong", "", number(value)));
  const labels = { allow: "Allowed", rewrite: "Rewritten", ask: "Asked", deny: "Denied" };
  $("totals").append(
    total("", "Decisions", stats.decisions),
    ...EFFECTS.map((effect) => total(effect, labels[effect], stats.effects[effect])),
  );
}

function chainState({ unchecked, problems, unlisted, heads, savedHeads, keyed, torn, time }) {
  if (unchecked) return ["ask", "Chain not checked", unchecked];
  if (problems.length) return ["deny", `Chain does not verify: ${some(problems.length + unlisted, "problem")}`];
  const details = [`Checked ${clock(time)} UTC, ${keyed ? "under the key" : "without a key"}. ${heads.length === 1 ? `Head ${heads[0]}` : some(heads.length, "chain")}`];
  if (torn) details.unshift("The last line is unfinished.");
  if (heads.every((head) => savedHeads.includes(head)) && !torn) return ["allow", "Chain intact, up to the saved head", ...details];
  const risk = keyed ? "Records cut from the end" : "Records cut from the end, or a recomputed chain,";
  const why = savedHeads.length ? "Some records are later than any saved head." : `${risk} would show only against a saved head.`;
  return ["ask", "No break found; the end is not verified", why, ...details];
}

function showProblems({ chain, stats, failedReload, damaged }) {
  const [tone, label, ...details] = chainState(chain);
  $("chain").append(badge(tone, label), ...details.map((text) => el("code", "muted", text)));
  const problems = [...(chain.problems ?? [])];
  if (chain.unlisted) problems.unshift(`Only the first ${problems.length} problems are listed and marked; there are ${number(chain.unlisted)} more.`);
  if (damaged) problems.push(`${some(damaged, "damaged line")} could not be read.`);
  if (failedReload.length) {
    const [time, error] = failedReload;
    problems.unshift(`${some(stats.notes.reload_failed, "failed reload")} left the old policies in force. The last, at ${clock(time)}: ${error}`);
  }
  $("problems").append(...problems.map((problem) => el("li", "", problem)));
  $("problems").hidden = !problems.length;
}

function showChart({ buckets, stats }) {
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
  const legend = (text, counts) =>
    put("legend", [...EFFECTS.map((effect, at) => badge(effect, `■ ${effect} ${number(counts[at])}`)), muted(text)]);
  ($("chart").onmouseleave = () => legend("in all", EFFECTS.map((effect) => stats.effects[effect])))();
  $("chart").append(el("span", "peak muted", number(peak)), el("span", "peak zero muted", "0"));
  columns.forEach((counts, index) => {
    const parts = counts.map((count, at) => (count ? fill(EFFECTS[at], "height", count / peak) : null));
    $("chart").append(Object.assign(el("div", "column", parts), { onmouseenter: () => legend(label(index), counts) }));
  });
  const ticks = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (columns.length - 1))));
  $("axis").append(...[...ticks].map((index) => el("span", "", label(index))));
  const [unit, length] = Object.entries(STEPS).findLast(([, size]) => step >= size);
  $("step").textContent = `per ${step === length ? unit : some(step / length, unit)}, UTC`;
}

function showDays({ buckets }) {
  const days = new Map();
  for (const [start, effect, count] of buckets) {
    const day = start.slice(0, 10);
    if (!days.has(day)) days.set(day, EFFECTS.map(() => 0));
    days.get(day)[EFFECTS.indexOf(effect)] += count;
  }
  const line = (day) => {
    const place = { view: "decisions", since: day, until: day };
    const counts = EFFECTS.map((effect, at) => link("", { ...place, effect }, number(days.get(day)[at])));
    return el("tr", "", [link("", place, day), ...counts].map((cell) => el("td", "", cell)));
  };
  $("days").append(el("tr", "", ["Day (UTC)", ...EFFECTS].map((name) => el("th", "", name))));
  $("days").append(...[...days.keys()].sort().reverse().map(line));
}

function showRanks({ stats }) {
  const point = (name, filter, ...rest) => link("rank", { view: "decisions", ...filter }, el("code", "", name), ...rest);
  const ranked = (items, filter, effect) =>
    items.map((item) => {
      const size = effect ?? "total";
      const bar = el("div", "bar", (effect ? [effect] : EFFECTS).map((each) => fill(each, "width", item[each] / items[0][size])));
      return point(item.name, { [filter]: item.name, effect }, muted(number(item[size])), bar);
    });
  put("denying", ranked(stats.denying, "rule", "deny"), "No rule denied anything.");
  put("rules", ranked(stats.rules, "rule"), "No rule matched.");
  put("tools", ranked(stats.tools, "tool"), "No tool was called.");
  const unused = stats.never_matched;
  const notes = Object.entries(stats.notes).filter(([kind]) => !["answer", "continued"].includes(kind));
  const points = [
    ...stats.errors.map(({ rule, total, cause }) => point(rule, { rule }, badge("deny", some(total, "error")), el("p", "muted", cause))),
    ...stats.shadow.map(({ name, total }) => point(name, { rule: name }, badge("ask", some(total, "shadow hit")))),
    ...notes.map(([kind, total]) => point(kind, { effect: "note", search: kind }, badge("", some(total, "note")))),
    ...unused.slice(0, PAGE).map((rule) => el("div", "rank", el("code", "", rule), badge("", "never matched"))),
    ...(unused.length > PAGE ? [muted(`and ${number(unused.length - PAGE)} more that never matched`)] : []),
  ];
  put("attention", points, "No evaluation errors, shadow hits or unused rules.");
}


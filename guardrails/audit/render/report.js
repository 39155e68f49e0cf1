// The decisions, sessions and traces. Which of them is shown, and its filters, come from the page's address.

const FILTERS = ["search", "user", "effect", "tool", "rule", "since", "until"];
const STATE_TONES = { open: "ask", approved: "allow", rejected: "deny", expired: "" };
const traceOfDecision = new Map();
let overview; // undefined while the console is still reading the log

const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function notice(id, text) {
  Object.assign($(id), { textContent: text || "", hidden: !text });
}

function folded(className, summary, text) {
  const node = el("details", className, el("summary", "", summary));
  node.addEventListener("toggle", () => node.append(el("pre", "", text)), { once: true });
  return node;
}

function describe(row) {
  const change = ([path, before, after]) =>
    el("div", "change", el("code", "", `${path}: `, el("del", "", before), " → ", el("ins", "", after)));
  const trace = traceOfDecision.get(row.id);
  const links = [
    row.state && link("", { view: "decisions", id: row.id }, "Question and answers"),
    row.answers && link("", { view: "decisions", id: row.answers }, "Question answered"),
    trace && link("", { view: "traces", trace }, "Trace"),
    row.origin && muted(row.origin),
  ].filter(Boolean);
  return el("div", "event",
    folded("", el("code", "", row.event), row.record),
    row.problem && el("p", "problem", `Not to be trusted: ${row.problem}`),
    row.remarks.map((remark) => el("p", "muted", remark)),
    row.changes.map(change),
    links.length && el("p", "links", links));
}

const badges = (row) => [badge(row.effect), row.state && el("span", `badge state ${STATE_TONES[row.state]}`, row.state)];

/** Fill a list with the first page of a query, and let a button add more. Resolves to nothing if a newer query began. */
async function paged(id, more, kind, query, render, offset = 0) {
  const request = ($(id).request = source[kind]({ ...query, offset, limit: offset ? 4 * PAGE : PAGE }));
  $(id).setAttribute("aria-busy", true);
  const result = await request;
  if ($(id).request !== request) return;
  $(id).removeAttribute("aria-busy");
  $(id)[offset ? "append" : "replaceChildren"](...result.items.map(render));
  const shown = offset + result.items.length;
  $(more).hidden = shown >= result.total;
  $(more).onclick = () => paged(id, more, kind, query, render, shown);
  return result;
}

function addOption(select, value) {
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
}

async function showDecisions(place) {
  for (const id of FILTERS) {
    const [control, value] = [$(id), place[id] ?? ""];
    if (control.options) addOption(control, value);
    if (control.value.trim() !== value) control.value = value;
  }
  const line = (row) => {
    const user = row.user && link("", { view: "decisions", user: row.user }, row.user);
    const session = row.effect !== "note" && link("session", { view: "sessions", session: row.session }, row.session);
    const cells = [clock(row.time), badges(row), user, session, describe(row)];
    return el("tr", row.problem && "tampered", cells.map((cell) => el("td", "", cell)));
  };
  const result = await paged("rows", "more", "rows", place, line);
  if (!result) return;
  const noun = place.id ? "related record" : place.effect === "note" ? "note" : "decision";
  $("matches").textContent = some(result.total, noun) + ("reading" in result ? " so far" : "");
  $("clear").hidden = !place.id && !FILTERS.some((id) => place[id]);
  const typed = (place.search ?? "") + (place.user ?? "");
  notice("hint", typed && (!result.total || typed.includes("@")) && source.maskingHint);
}

/** A list is one stop for Tab, and arrow keys move inside it. */
function markCurrent(id, key) {
  const items = [...$(id).querySelectorAll("a")];
  const current = items.find((item) => item.key === key) ?? items[0];
  for (const item of items) Object.assign(item, { tabIndex: item === current ? 0 : -1, ariaCurrent: item.key === key });
  $(id).onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
    if (next) event.preventDefault(), next.focus();
  };
}

const choice = (key, place, ...children) => Object.assign(link("", place, ...children), { key, tabIndex: -1 });

function sessionSummary({ counts, held }) {
  const steps = counts.reduce((sum, count) => sum + count);
  const marks = EFFECTS.map((effect, at) => at && counts[at] && badge(effect, `${number(counts[at])} ${effect}`));
  return [muted(some(steps, "step") + (held < steps ? `, only ${number(held)} in this page` : "")), ...marks];
}

async function showSessions({ find = "", session }) {
  if ($("find").value.trim() !== find) $("find").value = find;
  if ($("session-list").find !== find) {
    const label = (each) => choice(each.name, { view: "sessions", find, session: each.name }, el("b", "", each.name), sessionSummary(each));
    if (!(await paged("session-list", "more-sessions", "sessions", { search: find }, label))) return;
    $("session-list").find = find;
  }
  session ??= $("session-list").firstChild?.key;
  markCurrent("session-list", session);
  const step = (row) =>
    el("div", `step ${row.effect}`, badges(row), " ", muted(`${row.time.slice(0, 23).replace("T", " ")} ${row.user}`), describe(row));
  const at = location.hash;
  const [summary] = session ? (await source.sessions({ session, offset: 0, limit: 1 })).items : [];
  if (location.hash !== at) return;
  put("session-title", summary ? [el("h3", "", summary.name, " ", sessionSummary(summary))] : [], "No such session.");
  $("steps").hidden = $("more-steps").hidden = !summary;
  if (summary) await paged("steps", "more-steps", "rows", { session: summary.name, oldest: 1 }, step);
}

function showTraces(place) {
  const list = overview.traces?.list ?? [];
  const label = ({ id, name, spans }) =>
    choice(id, { view: "traces", trace: id }, el("b", "", name), muted(`${clock(spans[0].time)} · ${some(spans.length, "span")}`));
  if (!$("trace-list").firstChild) put("trace-list", list.map(label), "None.");
  const trace = place.trace ? list.find(({ id }) => id === place.trace) : list[0];
  markCurrent("trace-list", trace?.id);
  if (!trace) return put("spans", [], "No such trace.");
  const { spans, session } = trace;
  const duration = (ms) => (ms === null ? "" : ms < 1000 ? `${number(ms)} ms` : `${(ms / 1000).toFixed(2)} s`);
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
  const sessionLink = session && link("", { view: "sessions", session }, "Session timeline");
  put("spans", [el("h3", "", trace.name), el("p", "links", muted(`Trace ${trace.id}`), sessionLink), ...spans.map(line)]);
}

function leftOut(view) {
  const { traces, stats, held = stats.decisions } = overview;
  if (view === "traces") {
    const spans = traces.list.reduce((sum, trace) => sum + trace.spans.length, 0);
    const filtered = traces.filtered ? "Only traces with a selected decision, and none of another user or session, are included. " : "";
    return filtered + (spans < traces.events ? `This page holds ${number(spans)} of ${some(traces.events, "event")}, from the latest traces.` : "");
  }
  return (
    held < stats.decisions &&
    `The figures cover all ${some(stats.decisions, "decision")}. The table, search and timelines hold ${number(held)}: the latest ` +
      "allows and, further back, the latest other decisions. For others, make a report with --session or --until."
  );
}

async function show(moveFocus = false) {
  const { view: named, ...place } = here();
  const views = { decisions: showDecisions, sessions: showSessions, ...(overview?.traces && { traces: showTraces }) };
  const view = Object.hasOwn(views, named) ? named : "decisions";
  for (const id of ["decisions", "sessions", "traces"]) {
    $(id).hidden = id !== view;
    $(`${id}-tab`).ariaCurrent = id === view;
  }
  $("overview").hidden = view !== "decisions" || !overview;
  $("explorer").hidden = false;
  notice("partial", overview && leftOut(view));
  notice("status", "");
  await views[view](place);
  if (!moveFocus || !Object.keys(place).length) return;
  if (view === "decisions") $("explorer").scrollIntoView();
  else $(view === "sessions" ? "timeline" : "spans").focus();
}

/** Typing makes one entry in the browser's history for each control, not for each letter. */
function filterOn(id, view) {
  $(id).oninput = () => {
    const place = { ...here(), view, id: "", session: "", [id]: $(id).value.trim() };
    history[history.state === id && !$(id).options ? "replaceState" : "pushState"](id, "", address(place));
    show();
  };
}

async function start() {
  for (const id of FILTERS) filterOn(id, "decisions");
  filterOn("find", "sessions");
  $("skip").onclick = async () => {
    if ($("decisions").hidden) history.pushState(null, "", address({ view: "decisions" })), await show();
    $("search").focus();
  };
  onhashchange = () => show(true);
  overview = await source.overview();
  for (const part of [showHeader, showProblems, showChart, showDays, showRanks]) part(overview);
  for (const [id, names] of Object.entries(overview.choices)) for (const name of names) addOption($(id), name);
  for (const { id, decisions } of overview.traces?.list ?? []) for (const each of decisions) traceOfDecision.set(each, id);
  $("traces-tab").hidden = !overview.traces;
  await show(true);
}

onunhandledrejection = (event) => notice("status", event.reason.message);
start();

"use strict";
const REFRESH_MS = 5000;
const byId = (id) => document.getElementById(id);
const cards = new Map();
let clockOffset = 0; // the service's clock less this device's, in milliseconds

async function send(method, path, { body, token } = {}) {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("the service cannot be reached");
  });
  clockOffset = Date.parse(response.headers.get("date")) - Date.now() || 0;
  const data = await response.json();
  if (!response.ok) throw Object.assign(new Error(data.error), { status: response.status });
  return data;
}

function report(element, error) {
  element.hidden = !error;
  element.textContent = error ? `${error.message[0].toUpperCase()}${error.message.slice(1)}.` : "";
}

// An agent wrote some of this text, so characters that hide or reorder it are shown as escapes.
const visible = (text) => String(text).replace(/[^\P{C}\n]/gu, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

function timeLeft(question) {
  const minutes = Math.floor((question.expires * 1000 - Date.now() - clockOffset) / 60000);
  if (minutes < 1) return "under a minute left";
  if (minutes >= 2880) return `${Math.floor(minutes / 1440)} days left`;
  return `${minutes >= 60 ? `${Math.floor(minutes / 60)} h ` : ""}${minutes % 60} min left`;
}

function requester({ context, session }) {
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  const user = context?.user;
  return `${text(user?.id ?? user?.email ?? user ?? "an unnamed user")}${session == null ? "" : `, in session ${text(session)}`}`;
}

function answers(question) {
  const given = question.answers.map(
    (each) => `${each.by ?? "Someone"} ${each.approved ? "approved" : "rejected"}${each.note ? `: ${each.note}` : ""}`,
  );
  const needed = Math.max(1, ...Object.values(question.approvers));
  return [...(given.length ? given : ["None yet"]), ...(needed > 1 ? [`${needed} people must approve`] : [])].join("\n");
}

const field = (card, name) => card.querySelector(`[data-field=${name}]`);

function fill(card, texts) {
  for (const [name, text] of Object.entries(texts)) {
    if (field(card, name).textContent !== visible(text)) field(card, name).textContent = visible(text);
  }
}

// A card stays where it is once closed, so that another never slides under a finger that is about to tap.
function closeCard(card, status, tone = "") {
  fill(card, { status });
  field(card, "status").className = `badge ${tone}`;
  card.dataset.closed = "yes";
  card.querySelector("fieldset").disabled = true;
}

async function answer(card, id, approved) {
  const controls = card.querySelector("fieldset");
  controls.disabled = true;
  try {
    const body = { approved, note: card.querySelector("textarea").value.trim() };
    const question = await send("POST", `/v1/questions/${id}/answer`, { body });
    fill(card, { answers: answers(question) });
    closeCard(card, question.status === "open" ? "waiting for others" : question.status, approved ? "allow" : "deny");
    report(field(card, "problem"), null);
    await refresh();
  } catch (error) {
    report(field(card, "problem"), error);
    controls.disabled = "closed" in card.dataset;
  }
}

function addCard(question) {
  const card = byId("question").content.firstElementChild.cloneNode(true);
  const { tool, reason, args_text: args } = question;
  fill(card, { tool, reason, args, requester: requester(question), rules: question.rules.join(", ") });
  card.querySelector(".approve").onclick = () => answer(card, question.id, true);
  card.querySelector(".reject").onclick = () => answer(card, question.id, false);
  cards.set(question.id, card);
  byId("questions").append(card);
  if (location.hash === `#${question.id}`) card.scrollIntoView();
  return card;
}

function showQuestions(questions) {
  const open = new Set(questions.map((question) => question.id));
  for (const question of questions) {
    const card = cards.get(question.id) ?? addCard(question);
    if (!card.dataset.closed) fill(card, { status: timeLeft(question), answers: answers(question) });
  }
  for (const [id, card] of cards) {
    if (!open.has(id) && !card.dataset.closed && !card.querySelector("fieldset").disabled) closeCard(card, "no longer open");
  }
  byId("count").textContent = `${open.size || "No"} ${open.size === 1 ? "call is" : "calls are"} waiting for you.`;
  document.title = open.size ? `(${open.size}) Approvals` : "Approvals";
}

async function refresh() {
  try {
    const me = await send("GET", "/v1/session");
    byId("name").textContent = me.name;
    byId("audit").hidden = !me.can.includes("audit");
    showSignedIn(true);
    if (me.can.includes("approve")) showQuestions(await send("GET", "/v1/questions"));
    else byId("count").textContent = "You can read the decision log, and cannot answer questions.";
    report(byId("problem"), null);
  } catch (error) {
    if (error.status === 401) showSignedIn(false);
    else report(byId("problem"), error);
  }
}

function showSignedIn(isSignedIn) {
  byId("sign-in").hidden = isSignedIn;
  for (const id of ["account", "count", "questions"]) byId(id).hidden = !isSignedIn;
}

async function signIn(token) {
  try {
    await send("POST", "/v1/session", { token });
    location.reload();
  } catch (error) {
    showSignedIn(false);
    report(byId("problem"), error);
  }
}

function start() {
  // A sign-in link has its token after the `#`, which browsers never send, so it stays out of proxies' logs.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return refresh();
  history.replaceState(null, "", location.pathname);
  return signIn(token);
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value.trim());
};
byId("sign-out").onclick = () => send("DELETE", "/v1/session").finally(() => location.reload());
addEventListener("hashchange", start);
setInterval(() => document.hidden || !byId("sign-in").hidden || refresh(), REFRESH_MS);
start();

// Answers as you type, and applies a menu at once. The box and the menus stay in place, so they keep the focus.
"use strict";

const PAUSE_MS = 80;
const READ_MS = 1500;
const form = document.getElementById("search");
const box = form.elements.q;
const menus = form.querySelectorAll("select");
let shown = location.search; // of the address whose hits the page has
let pending = null; // aborts the search that is under way
let isDraft = false; // typing made this entry of the history, so more typing replaces it
let uncounted = null; // the parameters of a typed search that the search log has yet to hear of
let answeredAt = 0;

function formParameters(isTyping) {
  const parameters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
  if (isTyping && parameters.has("q")) parameters.set("typing", 1);
  return parameters;
}

const addressOf = (parameters) => (parameters.size ? `./?${parameters}` : "./");

// Shows the hits for these parameters. Returns false if a newer search has taken its place.
async function load(parameters, pause = 0) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const asked = new URLSearchParams([...parameters, ["finished", 0]]); // not for the search log
  await new Promise((resume) => setTimeout(resume, pause));
  const html = await fetch(addressOf(asked), { signal }).then((response) => response.text()).catch(() => "");
  if (signal.aborted) return false;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  if (fresh.getElementById("results")) showPage(fresh);
  else showFailure(fresh.querySelector("main p")?.textContent ?? "The search server cannot be reached.");
  return true;
}

function showPage(fresh) {
  document.title = fresh.title;
  for (const id of ["intro", "total", "results"]) document.getElementById(id).replaceChildren(...fresh.getElementById(id).childNodes);
  for (const menu of menus) {
    const next = fresh.querySelector(`select[name=${menu.name}]`);
    const { value, className, hidden } = next;
    if (next.innerHTML !== menu.innerHTML) menu.replaceChildren(...next.children);
    Object.assign(menu, { value, className, hidden });
  }
}

function showFailure(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: message });
  document.getElementById("results").replaceChildren(notice);
  document.getElementById("total").replaceChildren();
}

async function apply(isKeystroke) {
  const isGivenUp = uncounted && !box.value.includes(uncounted.get("q").trim());
  if (isGivenUp && Date.now() - answeredAt > READ_MS) finish();
  const wasTyping = isKeystroke || new URLSearchParams(shown).has("typing");
  const parameters = formParameters(wasTyping);
  if (!(await load(parameters, isKeystroke ? PAUSE_MS : 0))) return;
  history[isDraft && isKeystroke ? "replaceState" : "pushState"](null, "", addressOf(parameters));
  shown = location.search;
  isDraft = isKeystroke;
  answeredAt = Date.now();
  if (isKeystroke || uncounted) uncounted = parameters.has("q") ? parameters : null;
}

// After Back or Forward, the address alone says what the box and the menus hold.
function restore() {
  const parameters = new URLSearchParams(location.search);
  for (const control of [box, ...menus]) control.value = parameters.get(control.name) ?? "";
  shown = location.search;
  isDraft = false;
  load(parameters);
}

function finish() {
  if (uncounted) fetch(`api/search?${uncounted}&finished=1&limit=1`, { keepalive: true }).catch(() => {});
  uncounted = null;
}

box.addEventListener("input", () => apply(true));
for (const menu of menus) menu.addEventListener("change", () => apply(false));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  pending?.abort();
  uncounted = null; // the page that loads is counted
  location[isDraft ? "replace" : "assign"](addressOf(formParameters(false)));
});
addEventListener("popstate", () => location.search === shown || (finish(), restore()));
addEventListener("pageshow", (event) => event.persisted && restore());
addEventListener("pagehide", finish);
document.addEventListener("visibilitychange", finish);

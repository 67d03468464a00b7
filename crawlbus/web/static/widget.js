// The search dialog that one script tag gives another site. The server fills in SERVER.
(() => {
  "use strict";

  const SERVER = {};
  const HITS = 8;
  const MAX_RECENT = 5;
  const PAUSE_MS = 60;
  const SLOW_MS = 400;
  const READ_MS = 1500;
  const TIMEOUT_MS = 30000;
  const ICONS = {
    search: "M17 17l-4.2-4.2M14.5 8.5a6 6 0 1 1-12 0 6 6 0 0 1 12 0",
    page: "M11.5 2.5h-7v15h11v-11zv4h4",
    section: "M8.5 3l-2 14M13.5 3l-2 14M3.5 7.5h14M2.5 12.5h14",
    recent: "M10 5.5v4.5l3 2M17.5 10a7.5 7.5 0 1 1-15 0 7.5 7.5 0 0 1 15 0",
  };

  if (customElements.get("crawlbus-search")) return; // a theme and its configuration may both add the script
  customElements.define("crawlbus-search", class extends HTMLElement {});

  const script = document.currentScript;
  const source = new URL(script.src);
  // Some site generators cannot give a script attributes, so the options may stand in its URL too.
  const option = (name) => script.dataset[name] ?? source.searchParams.get(name) ?? "";
  const filters = Object.fromEntries(["site", "lang", "type"].map((name) => [name, option(name)]).filter(([, value]) => value));
  const credentials = option("credentials") || SERVER.credentials;
  const label = option("label") || "Search";
  const bound = option("bind");
  const storageKey = `crawlbus-recent ${new URL(".", source)}`;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

  // Building elements. Texts become text nodes, never markup.

  function element(tag, attributes, ...children) {
    const node = ["svg", "path"].includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else node.setAttribute(name, value);
    }
    node.append(...children.filter(Boolean));
    return node;
  }

  const icon = (name) => element("svg", { viewBox: "0 0 20 20", "aria-hidden": true }, element("path", { d: ICONS[name] }));
  const key = (name) => element("kbd", {}, name);
  const action = (text, onclick) => element("button", { type: "button", class: "link", onclick }, text);

  // A shadow root and a constructed sheet keep the site's styles out, and need no 'unsafe-inline' in its policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(SERVER.css);

  function isolated(child) {
    const host = document.createElement("crawlbus-search");
    host.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    host.shadowRoot.append(child);
    return host;
  }

  const isApple = /Mac|iPhone|iPad/.test(navigator.platform);
  const button = element(
    "button",
    { type: "button", class: "opener", "aria-haspopup": "dialog", "aria-keyshortcuts": "Control+K Meta+K", onclick: () => open() },
    icon("search"),
    label,
    element("kbd", { "aria-hidden": true }, isApple ? "⌘K" : "Ctrl K"),
  );
  const input = element("input", {
    role: "combobox",
    "aria-label": label,
    "aria-controls": "list",
    "aria-autocomplete": "list",
    placeholder: label,
    maxlength: SERVER.maxLength,
    autocomplete: "off",
    autocapitalize: "none",
    autocorrect: "off",
    spellcheck: false,
    enterkeyhint: "go",
    dir: "auto",
    oninput: () => update(),
    onkeydown: navigate,
  });
  const status = element("div", { role: "status", class: "status" });
  const list = element("div", { id: "list", role: "listbox", "aria-label": "Results" });
  const more = element("span", { class: "more" });
  const dialog = element(
    "dialog",
    { "aria-label": label, lang: "en", onclose: () => dialog.open || finish(), onmousedown: keepFocus, onclick: closeFromBackdrop },
    element("div", { class: "box" }, icon("search"), input, action("Close", () => dialog.close())),
    status,
    list,
    element(
      "div",
      { class: "foot" },
      element("span", { class: "keys", "aria-hidden": true }, key("↑"), key("↓"), "move", key("Enter"), "open", key("Esc"), "close"),
      more,
    ),
  );
  const dialogHost = isolated(dialog);

  // Searching

  let pending = null; // aborts the search that is under way
  let answered = ""; // the query whose answer is shown, until the search log is told of it
  let answeredAt = 0;
  let opensOnArrival = false; // Enter came before the hits
  let rows = [];
  let selected = 0;

  const address = (path, parameters) => new URL(`${path}?${new URLSearchParams(parameters)}`, source);

  async function ask(query, signal) {
    const url = address("api/search", { q: query, typing: 1, sections: 1, limit: HITS, ...filters });
    const response = await fetch(url, { credentials, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    if ([401, 403].includes(response.status)) return { error: "Sign in to search, or ask for access." };
    return response.json();
  }

  async function update() {
    pending?.abort();
    pending = null;
    opensOnArrival = false;
    dialog.classList.remove("slow");
    const query = input.value;
    if (Date.now() - answeredAt > READ_MS && !query.includes(answered.trim())) finish(); // read, and then given up
    if (!query.trim()) return showRecent();
    const { signal } = (pending = new AbortController());
    const slow = setTimeout(() => signal.aborted || dialog.classList.add("slow"), SLOW_MS);
    let answer, corrected;
    try {
      await new Promise((resume) => setTimeout(resume, PAUSE_MS));
      answer = await ask(query, signal);
      if (answer.suggestion && !answer.total) answer = await ask((corrected = answer.suggestion), signal);
    } catch (error) {
      answer = {};
      if (!signal.aborted) console.error(`crawlbus: ${source.origin} is down, or lacks --allow-origin ${location.origin}.`, error);
    }
    clearTimeout(slow);
    if (signal.aborted) return;
    pending = null;
    dialog.classList.remove("slow");
    answered = answer.hits ? query : "";
    answeredAt = Date.now();
    if (!answer.hits) showError(answer.error ?? "The search server cannot be reached.");
    else if (answer.hits.length) showHits(answer, corrected);
    else showNothing(query);
    if (opensOnArrival) rows[0]?.click();
  }

  // Keystrokes are not searches, so the server's log hears only of the query that a search ended with.
  function finish() {
    pending?.abort();
    pending = null;
    if (!answered) return;
    const url = address("api/search", { q: answered, typing: 1, finished: 1, limit: 1, ...filters });
    fetch(url, { credentials, keepalive: true }).catch(() => {});
    answered = "";
  }

  // Recent searches. A browser may deny storage, and then there are none.

  function recent() {
    try {
      return JSON.parse(localStorage.getItem(storageKey) ?? "[]").map(String);
    } catch {
      return [];
    }
  }

  function storeRecent(queries) {
    try {
      localStorage.setItem(storageKey, JSON.stringify([...new Set(queries)].slice(0, MAX_RECENT)));
    } catch {}
  }

  // What the dialog shows

  function show(kind, message, items = [], footer = "") {
    status.className = `status ${kind}`;
    status.replaceChildren(...message);
    list.replaceChildren(...items);
    more.replaceChildren(footer);
    rows = [...list.querySelectorAll("[role=option]")];
    rows.forEach((row, number) => {
      row.id = `row-${number}`;
      row.addEventListener("mousemove", () => select(number));
    });
    list.hidden = !rows.length;
    list.scrollTop = 0;
    input.setAttribute("aria-expanded", rows.length > 0);
    select(0);
  }

  function select(number) {
    selected = number;
    rows.forEach((row, other) => row.setAttribute("aria-selected", other === number));
    if (rows.length) input.setAttribute("aria-activedescendant", rows[number].id);
    else input.removeAttribute("aria-activedescendant");
  }

  function searchFor(query) {
    input.value = query;
    input.focus();
    update();
  }

  function showRecent() {
    answered = "";
    const items = recent().map((query) =>
      element("div", { role: "option", class: "row recent", onclick: () => searchFor(query) }, icon("recent"), element("span", { class: "title", dir: "auto" }, query)),
    );
    const clear = action("Clear recent searches", () => (storeRecent([]), searchFor("")));
    if (items.length) show("note", ["Recent searches"], items, clear);
    else show("empty", ["Type to search."]);
  }

  function showError(message) {
    show("empty", [element("strong", {}, "Search is unavailable"), element("p", {}, message), action("Try again", () => searchFor(input.value))]);
  }

  function showNothing(query) {
    const wider = Object.keys(filters).length ? element("a", { class: "link", href: address("./", { q: query, typing: 1 }) }, "Search all pages") : "";
    show("empty", [element("strong", {}, `No results for “${query.trim()}”`), element("p", {}, "Try other words."), wider]);
  }

  function showHits(answer, corrected) {
    const query = corrected ?? input.value;
    const count = `${answer.total.toLocaleString("en")} ${answer.total === 1 ? "page" : "pages"}`;
    const note = [];
    if (corrected) note.push(`Showing results for “${corrected}”. `);
    if (answer.partial && !answer.question) note.push("No page has all of the words. ");
    if (answer.suggestion) note.push("Did you mean ", action(answer.suggestion, () => searchFor(answer.suggestion)), "? ");
    const { hits } = answer;
    const hasSites = new Set(hits.map((hit) => hit.site?.name)).size > 1;
    const all = element("a", { class: "link", href: address("./", { q: query, typing: 1, ...filters }) }, `See all ${count}`);
    const found = (hit) => hit.highlights.map((span) => [...hit.snippet].slice(...span).join(""));
    const keywords = answer.question ? hits.flatMap(found).join(" ") : query; // so that no stop word is marked
    const groups = hits.map((hit) => group(hit, keywords, hasSites ? hit.site?.title : ""));
    show(note.length ? "note" : "unseen", note.length ? note : [`${count} found`], groups, answer.total > hits.length ? all : "");
  }

  // A page's first row leads to its best section, unless its title says all of the query.
  function group(hit, query, site) {
    const title = hit.short_title || hit.url;
    const words = query.replace(/(^|\s)(-\S+|(site|lang|type):\S+|OR\b|AND\b)|title:/g, " ").match(/[\p{L}\p{N}\p{M}_]+/gu) ?? [];
    const heading = (text) => marked(text, findWords(text, words));
    const isAboutPage = words.length && words.every((word) => findWords(title, [word]).length);
    const best = hit.section && ![hit.title, title].includes(hit.section.title) && { ...hit, ...hit.section };
    const sections = [best, ...(hit.more_sections ?? [])].filter(Boolean);
    const first = best && !isAboutPage ? sections.shift() : null;
    const path = first?.title ? [element("span", { class: "step" }, " › "), ...heading(first.title)] : [];
    return element(
      "div",
      { role: "group", "aria-label": title },
      row("page", first?.url ?? hit.url, [...heading(title), ...path], best && !first ? null : hit, site),
      ...sections.map((section) => row("section", section.url, heading(section.title || "The matching part"), section)),
    );
  }

  function row(kind, href, title, passage, site) {
    const isLink = /^https?:\/\//i.test(href); // any other hit, such as a local file, shows its address instead
    const onclick = (event) => {
      storeRecent([input.value.trim(), ...recent()]);
      finish();
      if (!(event.ctrlKey || event.metaKey || event.shiftKey)) dialog.close(); // the hit may be on this very page
    };
    return element(
      "a",
      { role: "option", class: `row ${kind}`, ...(isLink && { href, tabindex: -1, onclick, onauxclick: finish }) },
      icon(kind),
      element(
        "span",
        { class: "text" },
        element("span", { class: "title", dir: "auto" }, ...title),
        passage?.snippet && element("span", { class: "snippet", dir: "auto" }, ...marked(passage.snippet, passage.highlights)),
        !isLink && kind === "page" && element("span", { class: "snippet" }, href),
      ),
      site && element("span", { class: "site", dir: "auto" }, site),
    );
  }

  // Spans count code points, as the server's do.
  function marked(text, spans) {
    const characters = [...text];
    let done = 0;
    const take = (end) => characters.slice(done, (done = end)).join("");
    return [...spans.flatMap(([start, end]) => [take(start), element("mark", {}, take(end))]), take(characters.length)];
  }

  function findWords(text, words) {
    if (!words.length) return [];
    const pattern = new RegExp(`(?<![\\p{L}\\p{N}])(?:${words.join("|")})[\\p{L}\\p{N}\\p{M}]*`, "giu");
    const length = (end) => [...text.slice(0, end)].length;
    return [...text.matchAll(pattern)].map((found) => [length(found.index), length(found.index + found[0].length)]);
  }

  // Keys and pointers

  function navigate(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && rows.length) {
      select((selected + step + rows.length) % rows.length);
      rows[selected].scrollIntoView({ block: "nearest" });
    } else if (event.key !== "Enter") return;
    else if (pending) opensOnArrival = true;
    else rows[selected]?.dispatchEvent(new MouseEvent("click", { ctrlKey: event.ctrlKey, metaKey: event.metaKey }));
    event.preventDefault();
  }

  let isPressOnBackdrop = false; // a selection that is dragged out of the box also ends with a click there

  function keepFocus(event) {
    isPressOnBackdrop = event.target === dialog;
    if (event.target !== input) event.preventDefault();
  }

  function closeFromBackdrop(event) {
    if (isPressOnBackdrop && event.target === dialog) dialog.close();
  }

  function open(query) {
    if (!dialogHost.isConnected) document.body.append(dialogHost);
    followTheme();
    if (!dialog.open) dialog.showModal();
    searchFor(query ?? "");
  }

  // The site sees only the host element, so it would take typed letters for its own shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) dialog.addEventListener(type, (event) => event.stopPropagation());

  addEventListener(
    "keydown",
    (event) => {
      // With a layout such as Russian the key has no Latin letter, so its place counts.
      const isK = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === "k" : event.code === "KeyK";
      if (!isK || !(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (dialog.open) dialog.close();
      else open();
    },
    true,
  );
  addEventListener("pagehide", finish);

  // The site's own box opens the dialog, and its own search hears nothing. Focus alone does not, so Tab can pass it.
  function takeOver(event) {
    const box = event.type === "submit" ? event.target.querySelector(bound) ?? event.target.closest(bound) : event.target.closest?.(bound);
    if (!box || event.isComposing || (event.type === "keydown" && event.key !== "Enter")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.type === "mousedown") return;
    const field = [event.target, box].find((node) => node.matches("input[type=text], input[type=search], input:not([type])"));
    const typed = field?.value;
    if (field) field.value = "";
    open(typed);
  }

  // A theme may open its own search when the focus moves to its box, and leave that open under the dialog.
  function hideFocus(event) {
    const focused = event.type === "focusout" ? event.relatedTarget : event.target;
    if (focused?.closest?.(bound)) event.stopImmediatePropagation();
  }

  if (bound) {
    for (const type of ["mousedown", "click", "keydown", "input", "compositionend", "submit"]) addEventListener(type, takeOver, true);
    for (const type of ["focus", "focusin", "focusout"]) addEventListener(type, hideFocus, true);
  }

  // The site's own switch between light and dark comes before the system's.
  function followTheme() {
    const marks = [document.documentElement, document.body].flatMap(({ dataset, classList }) => [
      dataset.theme,
      dataset.bsTheme,
      { slate: "dark", default: "light" }[dataset.mdColorScheme],
      classList.contains("dark") && "dark",
    ]);
    const theme = [option("theme"), ...marks].find((mark) => mark === "dark" || mark === "light");
    for (const part of [dialog, button]) part.classList.toggle("dark", theme ? theme === "dark" : systemIsDark.matches);
  }

  function start() {
    followTheme();
    systemIsDark.addEventListener("change", followTheme);
    const observer = new MutationObserver(followTheme);
    for (const node of [document.documentElement, document.body]) observer.observe(node, { attributes: true });
    const container = option("container") && document.querySelector(option("container"));
    if (!container && bound && document.querySelector(bound)) return;
    button.classList.toggle("floating", !container);
    // In a body with a transform or a filter, a fixed button would scroll with the page.
    (container || document.documentElement).append(isolated(container ? button : element("div", { role: "search", "aria-label": label }, button)));
  }

  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();

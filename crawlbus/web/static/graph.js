// Draws the pages that layout.js placed, and lets the reader move, search and select. Page text is only ever text.
"use strict";

const MAX_LISTED = 300;
const MAX_LABELS = 120;
const MAX_LINES = 60000;

const data = JSON.parse(document.getElementById("data").textContent);
const nodes = layOut(data);
const sources = nodes.map(() => []);
data.targets.forEach((targets, id) => targets.forEach((target) => sources[target].push(id)));
const linkCount = data.targets.reduce((sum, targets) => sum + targets.length, 0);
const byWeight = [...nodes].sort((a, b) => b.below - a.below || sources[b.id].length - sources[a.id].length);

const [canvas, panel, finder] = ["map", "panel", "q"].map((id) => document.getElementById(id));
const pen = canvas.getContext("2d");
const view = { x: 0, y: 0, scale: 1, least: 0.1, isFitted: true };
const state = { selected: null, hovered: null, lit: null, allLinks: false, frame: 0 };

// Drawing

const screenX = (node) => (node.x - view.x) * view.scale + view.width / 2;
const screenY = (node) => (node.y - view.y) * view.scale + view.height / 2;
const dotSize = (node) => Math.min(Math.max((node.disc ? 5.5 : 3.4) * view.scale, 1), node.disc ? 11 : 7);
const isLit = (node) => !state.lit || state.lit.has(node.id);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function redraw() {
  state.frame ||= requestAnimationFrame(draw);
}

function draw() {
  state.frame = 0;
  if (!view.width) return;
  const style = getComputedStyle(canvas);
  const theme = (name) => style.getPropertyValue(`--${name}`).trim();
  const lightness = theme("lightness");
  const tint = (node, alpha) => `hsl(${node.hue} 55% ${lightness} / ${alpha})`;
  const isWithin = (position, size, margin) => position > -margin && position < size + margin;
  const visible = byWeight.filter((node) => {
    const margin = node.disc * view.scale + 10;
    return isWithin(screenX(node), view.width, margin) && isWithin(screenY(node), view.height, margin);
  });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, view.width, view.height);
  for (const node of visible) if (node.disc) circle(node, node.disc * view.scale, tint(node, state.lit ? 0.06 : 0.13));
  if (state.allLinks) {
    const step = Math.ceil(linkCount / MAX_LINES);
    const pairs = data.targets.flatMap((targets, id) => (id % step ? [] : targets.map((to) => [nodes[id], nodes[to]])));
    lines(pairs, theme("quiet"), Math.min(0.5, 8 / Math.sqrt(pairs.length)));
  } else if (!state.selected) {
    const joined = nodes.filter((node) => node.parent && (node.disc || view.scale > 2.5));
    lines(joined.map((node) => [node.parent, node]), theme("quiet"), 0.2);
  }
  if (state.selected) {
    const { selected } = state;
    for (const [ids, colour, bend] of [[sources[selected.id], "from", -0.08], [data.targets[selected.id], "to", 0.08]]) {
      lines(ids.map((id) => [selected, nodes[id]]), theme(colour), Math.min(0.7, 5 / Math.sqrt(ids.length)), bend);
    }
  }
  for (const node of visible) circle(node, dotSize(node), tint(node, isLit(node) ? 1 : 0.18));
  const singled = [...new Set([state.hovered, state.selected])].filter(Boolean);
  for (const node of singled) {
    circle(node, dotSize(node) + 3, theme("text"));
    circle(node, dotSize(node) + 0.5, tint(node, 1));
  }
  // The name of a small disc would seem to belong to the large one beside it.
  const least = state.lit || view.scale > 2.5 ? 0 : Math.min(view.width < 500 ? 22 : 30, (byWeight[0]?.disc * view.scale) / 1.5);
  const named = visible.filter((node) => isLit(node) && !singled.includes(node) && node.disc * view.scale >= least);
  labels([...singled, ...named.slice(0, 2000)], singled, theme, style.fontFamily);
}

function circle(node, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(screenX(node), screenY(node), radius, 0, 2 * Math.PI);
  pen.fill();
}

function lines(pairs, colour, alpha, bend = 0) {
  Object.assign(pen, { strokeStyle: colour, globalAlpha: alpha, lineWidth: 1 });
  for (const [from, to] of pairs) {
    const [x1, y1, x2, y2] = [screenX(from), screenY(from), screenX(to), screenY(to)];
    pen.beginPath();
    pen.moveTo(x1, y1);
    if (bend) pen.quadraticCurveTo((x1 + x2) / 2 + (y2 - y1) * bend, (y1 + y2) / 2 - (x2 - x1) * bend, x2, y2);
    else pen.lineTo(x2, y2);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

// The weightiest come first, and one that would touch another is left out.
function labels(candidates, singled, theme, family) {
  const taken = [];
  pen.textBaseline = "top";
  for (const node of candidates) {
    const maxLength = singled.includes(node) ? Math.min(70, view.width / 8) : view.width < 500 ? 18 : 32;
    const text = node.name.length > maxLength ? `${node.name.slice(0, maxLength - 1).trimEnd()}…` : node.name;
    pen.font = `${node.disc || singled.includes(node) ? 600 : 400} ${view.width < 500 ? 10.5 : 11.5}px ${family}`;
    const { width } = pen.measureText(text);
    const left = Math.max(4, Math.min(screenX(node) - width / 2, view.width - width - 4));
    const isClear = (top) => taken.every((box) => (
      Math.abs(box.top - top) > 24 || left > box.left + box.width + 10 || box.left > left + width + 10
    ));
    const top = [screenY(node) + dotSize(node) + 6, screenY(node) - dotSize(node) - 17].find(isClear);
    if (top === undefined || screenX(node) < 0 || screenX(node) > view.width) continue;
    Object.assign(pen, { fillStyle: theme("page"), globalAlpha: 0.88 });
    pen.beginPath();
    pen.roundRect(left - 4, top - 3, width + 8, 17, 5);
    pen.fill();
    Object.assign(pen, { fillStyle: theme("text"), globalAlpha: 1 });
    pen.fillText(text, left, top);
    if (taken.push({ left, top, width }) === MAX_LABELS) break;
  }
}

// Moving

function fit(shown = nodes) {
  const box = { left: Infinity, right: -Infinity, top: Infinity, bottom: -Infinity };
  for (const { x, y, disc } of shown) {
    Object.assign(box, { left: Math.min(box.left, x - disc), right: Math.max(box.right, x + disc) });
    Object.assign(box, { top: Math.min(box.top, y - disc), bottom: Math.max(box.bottom, y + disc) });
  }
  if (!shown.length) return;
  const scale = Math.min((view.width - 40) / (box.right - box.left), (view.height - 60) / (box.bottom - box.top), 6);
  Object.assign(view, { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2 + 15 / scale, scale });
  view.isFitted = shown === nodes;
  if (view.isFitted) view.least = scale / 2;
  redraw();
}

function fitSelection() {
  const { selected, lit } = state;
  fit(selected ? (selected.disc ? [selected.id] : [...lit]).map((id) => nodes[id]) : nodes);
}

function pan(x, y) {
  Object.assign(view, { x: view.x - x / view.scale, y: view.y - y / view.scale, isFitted: false });
  redraw();
}

function zoom(factor, x = view.width / 2, y = view.height / 2) {
  pan(view.width / 2 - x, view.height / 2 - y);
  view.scale = Math.min(Math.max(view.scale * factor, view.least), 25);
  pan(x - view.width / 2, y - view.height / 2);
}

function nodeAt({ offsetX, offsetY }) {
  let [nearest, least] = [null, 14];
  for (const node of nodes) {
    const distance = Math.hypot(screenX(node) - offsetX, screenY(node) - offsetY);
    if (distance < least) [nearest, least] = [node, distance];
  }
  return nearest;
}

function hover(node) {
  if (node === state.hovered) return;
  state.hovered = node;
  canvas.classList.toggle("pointing", Boolean(node));
  redraw();
}

const pointers = new Map();
let dragged = 0;
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  dragged = pointers.size > 1 ? Infinity : 0;
});
canvas.addEventListener("pointermove", (event) => {
  const [before, now] = [pointers.get(event.pointerId), { x: event.offsetX, y: event.offsetY }];
  if (!before) return hover(nodeAt(event));
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  const apart = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
  if (other) zoom(apart(now) / apart(before), other.x, other.y);
  else pan(now.x - before.x, now.y - before.y);
  dragged += Math.hypot(now.x - before.x, now.y - before.y);
  pointers.set(event.pointerId, now);
});
canvas.addEventListener("pointerup", (event) => pointers.delete(event.pointerId) && dragged < 6 && choose(nodeAt(event)));
canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
canvas.addEventListener("pointerleave", () => hover(null));
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
}, { passive: false });
canvas.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
  const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
  event.preventDefault();
  if (step) pan(...step);
  else zoom(factor);
});
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
document.getElementById("zoom-in").addEventListener("click", () => zoom(1.5));
document.getElementById("zoom-out").addEventListener("click", () => zoom(1 / 1.5));
document.getElementById("fit").addEventListener("click", () => fit());
document.getElementById("all-links").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-pressed", (state.allLinks = !state.allLinks));
  redraw();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
new ResizeObserver(() => {
  const isFirst = !view.width;
  Object.assign(view, { width: canvas.clientWidth, height: canvas.clientHeight });
  Object.assign(canvas, { width: view.width * devicePixelRatio, height: view.height * devicePixelRatio });
  if (view.isFitted) fit();
  if (isFirst) fitSelection();
  draw();
}).observe(canvas);

// The panel

function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), className && { className });
  made.append(...content);
  return made;
}

function jumpTo(node) {
  choose(node);
  fitSelection();
  panel.focus();
}

function list(heading, className, listed) {
  const items = listed.slice(0, MAX_LISTED).map((node) => {
    const button = element("button", "", node.name, element("small", "", node.below ? node.below.toLocaleString("en") : ""));
    button.addEventListener("click", () => jumpTo(node));
    for (const name of ["pointerenter", "focus"]) button.addEventListener(name, () => hover(node));
    for (const name of ["pointerleave", "blur"]) button.addEventListener(name, () => hover(null));
    return element("li", "", button);
  });
  const rest = listed.length > MAX_LISTED ? `And ${count(listed.length - MAX_LISTED, "other")}.` : "";
  return [element("h3", className, heading), element("ul", "", ...items), element("p", "quiet", rest)];
}

function describe(node) {
  const back = element("button", "plain", "← Back");
  back.addEventListener("click", () => jumpTo(null));
  const isWeb = /^https?:\/\//.test(node.url);
  const address = Object.assign(element(isWeb ? "a" : "span", "url", node.url), isWeb && { href: node.url });
  const facts = [count(node.links, "link"), count(node.images, "image"), count(node.characters, "character")];
  const [targets, holders] = [data.targets[node.id], sources[node.id]].map((ids) => ids.map((id) => nodes[id]));
  return [
    back,
    element("h2", "url", node.name),
    element("p", "", address),
    element("p", "quiet", facts.join(" · ")),
    ...list(`Links to ${count(targets.length, "page")}`, "to", targets),
    ...list(`Linked from ${count(holders.length, "page")}`, "from", holders),
  ];
}

const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

// An exact title or URL comes first, then titles with the whole words, then with parts of words, then URLs.
function find(words) {
  const phrase = words.join(" ");
  const found = byWeight.filter(({ name, url }) => words.every((word) => `${name} ${url}`.toLowerCase().includes(word)));
  const ranked = found.map((node) => {
    const title = wordsOf(node.name);
    const text = title.join(" ");
    const tests = [
      text === phrase || node.url.toLowerCase() === phrase,
      words.every((word) => title.includes(word)),
      words.every((word) => text.includes(word)),
    ];
    const rank = [...tests, true].indexOf(true);
    return { node, rank, length: rank < tests.length ? text.length : node.url.length };
  });
  return ranked.sort((a, b) => a.rank - b.rank || a.length - b.length).map(({ node }) => node);
}

function select(node) {
  const words = wordsOf(finder.value);
  Object.assign(state, { selected: node, hovered: null, lit: null });
  if (node) {
    state.lit = new Set([node.id, ...data.targets[node.id], ...sources[node.id]]);
    panel.replaceChildren(...describe(node));
  } else if (words.length) {
    const found = find(words);
    state.lit = new Set(found.map(({ id }) => id));
    panel.replaceChildren(...list(count(found.length, "matching page"), "", found));
  } else {
    panel.replaceChildren(
      element("p", "", `${count(nodes.length, "page")}, ${count(linkCount, "link")}`),
      element("p", "quiet", "A disc is a page with those that it led to. Select a page to see its links."),
      ...list("The largest branches", "", byWeight.filter(({ disc }) => disc).slice(0, 100)),
    );
  }
  panel.scrollTop = 0;
  redraw();
}

finder.addEventListener("input", () => {
  choose(null);
  fit();
});
finder.addEventListener("keydown", (event) => event.key === "Enter" && panel.querySelector("li button")?.click());

// The history: each selection is an entry, so that Back and a reload find it again.

function choose(node) {
  const isNew = node !== state.selected;
  select(node);
  history[isNew ? "pushState" : "replaceState"]({ url: node?.url, words: finder.value }, "");
}

function restore({ url, words }) {
  finder.value = words;
  select(nodes.find((node) => node.url === url) ?? null);
}

addEventListener("popstate", () => {
  if (!history.state) return; // a link within the page
  restore(history.state);
  fitSelection();
});
history.replaceState(history.state ?? { words: "" }, "");
restore(history.state);

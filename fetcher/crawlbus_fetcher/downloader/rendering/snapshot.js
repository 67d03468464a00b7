// Writes the page out as HTML, the way a visitor sees it: shadow roots and slots are in place, and scripts are gone.

const UNSEEN = new Set(["script", "style", "noscript", "template"]);
const VOID = new Set("area base br col embed hr img input link meta source track wbr".split(" "));
const ROUTE = /^#[!/]./;
const ESCAPES = { "&": "&amp;", "<": "&lt;", '"': "&quot;" };
const escaped = (text) => text.replace(/[&<"]/g, (character) => ESCAPES[character]);

function childrenOf(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes?.() : null;
  return assigned?.length ? assigned : (element.shadowRoot ?? element).childNodes;
}

// Calls `onText` for each text, `onStart` for each element and `onEnd` after its content. It needs no call stack.
function walk(onText, onStart, onEnd) {
  const stack = [document.documentElement];
  while (stack.length) {
    const node = stack.pop();
    if (typeof node === "string") onEnd?.(node);
    else if (node?.nodeType === 3) onText(node.data);
    else if (node?.nodeType === 1 && (!UNSEEN.has(node.localName) || node.type === "application/ld+json")) {
      onStart(node);
      stack.push(node.localName);
      const children = childrenOf(node);
      for (let index = children.length; index--; ) stack.push(children[index]);
    }
  }
}

function hashOf(text, hash) {
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 16777619);
  return hash;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const withoutFragment = (url) => url.split("#")[0];
const isRouteLink = (link) => ROUTE.test(link.hash) && withoutFragment(link.href) === withoutFragment(location.href);

// Returns the element that a link shaped like a route only scrolls to: Redoc's #/paths/…, docsify's #/page?id=….
function scrollTarget(link) {
  const split = (hash) => hash.slice(1).split(/\?id=|#/);
  const [route, id] = split(link.hash);
  if (!id || route !== (split(location.hash)[0] || "/")) return document.getElementById(decoded(link.hash.slice(1)));
  const target = document.getElementById(decoded(id));
  return target?.matches("h1, h2, h3, h4, h5, h6") ? target : null;
}

// Returns the links that lead to no other page, and the fragment that reaches each element that they scroll to.
function findAnchors() {
  const inner = new Set(), fragments = new Map();
  for (const link of document.querySelectorAll("a[href*='#']")) {
    if (!isRouteLink(link)) continue;
    const target = scrollTarget(link);
    if (target) fragments.set(target, decoded(link.hash.slice(1)));
    if (target || link.closest(".swagger-ui")) inner.add(link); // Swagger UI's only unfold an operation
  }
  return { inner, fragments };
}

function snapshot(maxLength) {
  const { inner, fragments } = findAnchors();
  const targetOf = (link) => (window.$docsify ? link.href.replace(/(#\/[^?]*)\?id=[^&]*$/, "$1") : link.href);
  let html = "<!doctype html>", textHash = 0, parent = "";
  const write = (markup) => html.length <= maxLength && (html += markup);
  walk(
    (text) => {
      write(parent === "script" ? text.replaceAll("<", "\\u003c") : escaped(text));
      if (parent !== "title") textHash = hashOf(text, textHash);
    },
    (element) => {
      const attributes = new Map(Array.from(element.attributes, ({ name, value }) => [name, value]));
      parent = element.localName;
      if (parent === "a" && typeof element.href === "string" && attributes.has("href")) {
        if (inner.has(element)) attributes.set("href", "#" + (scrollTarget(element)?.id ?? ""));
        else if (!/^#(?![!/].|\/$)/.test(attributes.get("href"))) attributes.set("href", targetOf(element));
      }
      if (fragments.has(element)) attributes.set("id", fragments.get(element));
      let tag = "<" + parent;
      for (const [name, value] of attributes) tag += ` ${name}="${escaped(value)}"`;
      write(tag + ">");
    },
    (name) => {
      parent = "";
      if (!VOID.has(name)) write(`</${name}>`);
    },
  );
  return { html, text_hash: textHash };
}

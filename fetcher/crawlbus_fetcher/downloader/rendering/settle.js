// Runs before the page's own scripts, and watches what they wait for: requests and timers.

const QUIET_MS = 50;
const TICK_MS = 25;
const MAX_CALL_MS = 1000;
const MAX_TIMER_MS = 2000; // longer ones hide notices and end sessions
const MAX_REPEATS = 2; // what repeats this often and brings no new content is polling

for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) delete window[name];
window.open = () => null;
window.print = window.close = () => {};

const { setTimeout: setTimer, fetch: realFetch, Promise: RealPromise } = window;
const now = performance.now.bind(performance);
const waits = new Map(); // from a request or a timer's ID to a key, which its repetitions share
const repeats = new Map(); // by key, since the content last changed
const contents = new Set(); // those seen so far, so that a spinner or a carousel stops counting as change
let lastActive = 0;

const isPolling = (key) => key === null || repeats.get(key) >= MAX_REPEATS;

function end(wait, goesOn) {
  const key = waits.get(wait);
  if (key === undefined) return;
  if (!isPolling(key)) lastActive = now();
  repeats.set(key, (repeats.get(key) ?? 0) + 1);
  if (!goesOn) waits.delete(wait);
}

// Leaves out the times and random numbers that make each poll's URL unique.
const requestKey = (url, body) => `${url} ${typeof body === "string" ? body : ""}`.replace(/\d{10,}/g, "");

function watch(promise, key) {
  const wait = {};
  waits.set(wait, key);
  return promise.finally(() => end(wait));
}

window.fetch = (...args) => watch(realFetch(...args), requestKey(args[0]?.url ?? args[0], args[1]?.body));
for (const name of ["json", "text", "arrayBuffer", "blob"]) {
  const read = Response.prototype[name];
  Response.prototype[name] = function () {
    return watch(read.call(this), name + requestKey(this.url));
  };
}

const { open, send } = XMLHttpRequest.prototype, urls = new WeakMap();
XMLHttpRequest.prototype.open = function (...args) {
  urls.set(this, args[1]);
  return open.apply(this, args);
};
XMLHttpRequest.prototype.send = function (body) {
  waits.set(this, requestKey(urls.get(this), body));
  this.addEventListener("loadend", () => end(this), { once: true });
  return send.call(this, body);
};

for (const [setter, clearer, kind] of [
  ["setTimeout", "clearTimeout", "timer"],
  ["setInterval", "clearInterval", "timer"],
  ["requestAnimationFrame", "cancelAnimationFrame", "frame"],
  ["requestIdleCallback", "cancelIdleCallback", "idle"],
]) {
  const set = window[setter], clear = window[clearer];
  window[setter] = (callback, delay, ...rest) => {
    if (typeof callback !== "function") return set(callback, delay);
    const run = (...args) => (end(kind + id, setter === "setInterval"), callback.apply(window, args));
    const id = set(run, delay, ...rest);
    const source = Function.prototype.toString.call(callback).slice(0, 100);
    waits.set(kind + id, delay > MAX_TIMER_MS ? null : `${delay} ${source}`);
    return id;
  };
  window[clearer] = (id) => (waits.delete(kind + id), clear(id));
}

// What is loaded when it comes into view needs a frame to do so.
const { observe } = IntersectionObserver.prototype;
IntersectionObserver.prototype.observe = function (element) {
  requestAnimationFrame(() => setTimeout(() => {}));
  return observe.call(this, element);
};

// Digits are left out, so that a clock is no change.
function noteContent() {
  let hash = 0;
  walk(
    (text) => (hash = hashOf(text.replace(/\d+/g, ""), hash)),
    (element) => element.localName === "a" && hash++,
  );
  if (contents.has(hash)) return;
  contents.add(hash);
  repeats.clear();
  lastActive = now();
}

async function settle(maxLength) {
  const deadline = now() + MAX_CALL_MS;
  let quietTicks = 0; // counted too, since time passes on a busy machine although the page gets no turn
  for (;;) {
    noteContent();
    const isWaiting = document.readyState !== "complete" || ![...waits.values()].every(isPolling);
    quietTicks = isWaiting || now() - lastActive < TICK_MS / 2 ? 0 : quietTicks + 1;
    const isSettled = quietTicks * TICK_MS >= QUIET_MS && now() - lastActive >= QUIET_MS;
    if (isSettled || now() > deadline) {
      return { ...snapshot(maxLength), is_settled: isSettled, is_idle: isSettled && !waits.size };
    }
    await new RealPromise((resolve) => setTimer(resolve, TICK_MS));
  }
}

Object.defineProperty(window, "__crawlbus", { value: settle });

// Keeps the monitor up to date.
"use strict";

const REFRESH_MS = 2000;

const pause = document.getElementById("pause");
let isPaused = false;
pause.hidden = false;
pause.addEventListener("click", () => {
  isPaused = !isPaused;
  pause.textContent = isPaused ? "Resume updates" : "Pause updates";
});
setTimeout(tick, REFRESH_MS);

async function tick() {
  if (!isPaused && !document.hidden) document.getElementById("offline").hidden = await refresh().catch(() => false);
  setTimeout(tick, REFRESH_MS);
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (response.status === 401) {
    location.reload(); // shows the sign-in form, which leads back here
    return true;
  }
  if (!response.ok) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const part of document.querySelectorAll("[data-live]")) {
    const isBeingCopied = !selection.isCollapsed && selection.containsNode(part, true);
    if (!isBeingCopied) update(part, fresh.getElementById(part.id));
  }
  return true;
}

// The focus stays on the same link, or goes to the part if that link is gone.
function update(part, next) {
  part.hidden = next.hidden;
  if (part.innerHTML === next.innerHTML) return;
  const focused = document.activeElement;
  const hadFocus = part.contains(focused);
  const twins = () => [...part.querySelectorAll("a")].filter((link) => link.href === focused.href);
  const position = twins().indexOf(focused);
  part.replaceChildren(...next.childNodes);
  if (!hadFocus) return;
  part.tabIndex = -1;
  (twins()[position] ?? twins().at(-1) ?? part).focus({ preventScroll: true });
}

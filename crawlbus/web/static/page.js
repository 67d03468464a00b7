// Conveniences. Every page but the graph works without them.
"use strict";

const REFRESH_MS = 2000;

document.addEventListener("keydown", (event) => {
  const box = document.getElementById("q");
  const isTyping = event.target.closest("input, textarea, select");
  if (event.key === "/" && box && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    box.focus();
    box.select();
  }
});

// A menu applies at once when it is clicked. Arrow keys change it at every step, so they wait for Enter.
for (const menu of document.querySelectorAll(".filters select")) {
  let isStepping = false;
  menu.addEventListener("pointerdown", () => (isStepping = false));
  menu.addEventListener("keydown", (event) => {
    isStepping = event.key !== "Enter" && event.key !== " ";
    if (event.key === "Enter" && hasChanged(menu)) {
      event.preventDefault();
      menu.form.requestSubmit();
    }
  });
  menu.addEventListener("change", () => isStepping || menu.form.requestSubmit());
}

function hasChanged(menu) {
  return menu.value !== (menu.querySelector("[selected]")?.value ?? "");
}

// Keeps addresses short enough to share.
document.querySelector("form[role=search]")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.querySelector("[data-largest]")?.addEventListener("change", ({ target }) => {
  const isTooLarge = target.files[0]?.size > Number(target.dataset.largest);
  target.setCustomValidity(isTooLarge ? "This file is too large. Split it." : "");
  target.reportValidity();
});

const pause = document.getElementById("pause");
if (pause) {
  let isPaused = false;
  pause.hidden = false;
  pause.addEventListener("click", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume updates" : "Pause updates";
  });
  const tick = async () => {
    if (!isPaused && !document.hidden) document.getElementById("offline").hidden = await refresh().catch(() => false);
    setTimeout(tick, REFRESH_MS);
  };
  setTimeout(tick, REFRESH_MS);
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const part of document.querySelectorAll("[data-live]")) {
    const isInUse = part.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(part, true));
    const next = fresh.getElementById(part.id);
    if (!isInUse && !next.isEqualNode(part)) part.replaceWith(next);
  }
  return true;
}

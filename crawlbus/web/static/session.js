// Back may show a page from the browser's memory, in spite of no-store, although its session has ended since.
"use strict";

addEventListener("pageshow", async ({ persisted }) => {
  if (!persisted) return;
  document.body.hidden = true;
  const response = await fetch(location.href, { method: "HEAD" }).catch(() => null);
  if (response?.ok) document.body.hidden = false;
  else location.reload();
});

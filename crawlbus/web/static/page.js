// Conveniences. Every page but the graph works without them.
"use strict";

document.addEventListener("keydown", (event) => {
  const box = document.getElementById("q");
  const isTyping = event.target.closest("input, textarea, select");
  if (event.key === "/" && box && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    box.focus();
    box.select();
  }
});

// Keeps addresses short enough to share.
document.querySelector("form[role=search]")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.querySelector("[data-largest]")?.addEventListener("change", ({ target }) => {
  const isTooLarge = target.files[0]?.size > Number(target.dataset.largest);
  target.setCustomValidity(isTooLarge ? "This file is too large. Split it." : "");
  target.reportValidity();
});

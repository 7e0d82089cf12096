"use strict";
const root = document.documentElement;
const filter = document.getElementById("filter");
const items = [...document.querySelectorAll(".item")];

document.querySelector(".tools").hidden = false;

filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of items) {
    const text = item.textContent.toLowerCase();
    item.hidden = !words.every((word) => text.includes(word));
  }
  const shown = items.filter((item) => !item.hidden).length;
  document.getElementById("matches").textContent = words.length ? `${shown} of ${items.length} shown` : "";
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
});

addEventListener("beforeprint", () => {
  for (const group of document.querySelectorAll("details")) group.open = true;
});

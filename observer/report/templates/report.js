"use strict";
const filter = document.getElementById("filter");
const theme = document.getElementById("theme");
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
// With no more matches than this, each opens to show its own command.
const OPENED = 3;
const indexed = new Map();
const opened = [];

// What an item shows while it is closed, and the lines that it does not.
function index(item) {
  if (!indexed.has(item)) {
    const { path = "", portable = "" } = item.dataset;
    const shown = `${(item.querySelector("summary") || item).textContent} ${path} ${portable}`;
    const lines = all("dd", item).flatMap((field) => field.textContent.split("\n"));
    const spelled = (line) => (path && line.startsWith(path) ? portable + line.slice(path.length) : "");
    const folded = lines.map((line) => [line, `${line} ${spelled(line)}`.toLowerCase()]);
    indexed.set(item, { shown: shown.toLowerCase(), folded, roots: [path, portable] });
  }
  return indexed.get(item);
}

// Null if the item does not match. Otherwise the lines to show, so that the reason can be seen.
function reasons(item, words) {
  const { shown, folded, roots } = index(item);
  const found = new Set();
  for (const word of words.filter((word) => !shown.includes(word))) {
    const match = folded.find(([, text]) => text.includes(word));
    const mayHold = "partial" in item.dataset && roots.some((root) => root && word.startsWith(`${root.toLowerCase()}/`));
    if (!match && !mayHold) return null;
    found.add(match ? `matches ${match[0]}` : "may match: not all of its paths are on this page");
  }
  return [...found];
}

function open(details) {
  if (!details.open) opened.push(details);
  details.open = true;
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isOn = words.length > 0;
  document.body.classList.toggle("filtering", isOn);
  for (const details of opened.splice(0)) details.open = false;
  for (const why of all(".why")) why.remove();
  for (const item of all(".item")) {
    const found = isOn ? reasons(item, words) : [];
    item.hidden = !found;
    for (const textContent of found || []) item.firstElementChild.append(make("span", { className: "why", textContent }));
  }
  for (const part of all("section:has(output), .block, .more:has(.item)")) {
    const [shown, total] = [all(".item:not([hidden])", part).length, all(".item", part).length];
    part.hidden = isOn && !shown;
    if (part.matches(".block")) part.classList.toggle("partial", shown < total);
    if (part.matches(".more") && isOn && shown) open(part);
    if (part.matches("section")) part.querySelector("output").value = isOn ? `${shown} of ${total} shown` : "";
  }
  const matches = all(".item:not([hidden])");
  if (isOn && matches.length <= OPENED) matches.filter((item) => item.matches("details")).forEach(open);
  const verdict = matches.length ? "This is not the whole report." : "Nothing on this page matches.";
  document.getElementById("filtered").textContent = isOn ? `Filtered by “${filter.value.trim()}”. ${verdict}` : "";
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text.textContent);
  } catch {
    isCopied = document.execCommand("copy");
  }
  button.dataset.label = isCopied ? "Copied" : "Selected";
  button.ariaLabel = button.dataset.label;
  setTimeout(() => (button.ariaLabel = button.dataset.label = "Copy"), 2000);
}

// The label is an attribute, so that the filter does not take it for text of the report.
for (const text of all(".paste")) {
  const [row, button] = [make("div", { className: "copyable" }), make("button", { type: "button" })];
  button.ariaLabel = button.dataset.label = "Copy";
  text.replaceWith(row);
  row.append(text, button);
}
filter.hidden = theme.hidden = false;

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copyable button")) copy(target);
  const link = target.closest("nav a");
  if (link && !document.querySelector(link.hash).offsetParent) {
    filter.value = "";
    applyFilter();
  }
});

filter.addEventListener("input", () => {
  applyFilter();
  scrollTo(0, Math.min(scrollY, document.querySelector("header").offsetHeight));
});
// After Back, the browser puts the old text in the box with no input event.
addEventListener("pageshow", () => setTimeout(() => filter.value && applyFilter()));

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});

theme.addEventListener("click", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
});

addEventListener("beforeprint", () => all(".more, #settings details").forEach(open));

// Putting figures and text on the page. Users' text goes in by textContent alone, so it stays text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // A rewrite would drop the reader's selection.
}

/** Shows the element with this text, or hides it if there is none. */
export function setNote(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

export function setBadge(element, text, tone = "") {
  element.className = `badge ${tone}`;
  setText(element, text);
}

const TONES = { learning: "good", skipping: "warn", diverged: "bad" };
export const setStatus = (element, status) => setBadge(element, status, TONES[status]);

export function fill(element, fields) {
  for (const [field, text] of Object.entries(fields)) setText($(`[data-field=${field}]`, element), text);
}

/** Gives the parent one copy of the template for each item. Copies are reused, so focus and clicks survive. */
export function repeat(parent, template, items, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(template.content.firstElementChild.cloneNode(true));
  items.forEach((item, k) => update(parent.children[k], item));
}

export const count = (value) => Math.round(value).toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function figure(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size >= 1e7 || size < 1e-3) return value.toExponential(1);
  return size >= 100 ? count(value) : size >= 0.01 && size < 1 ? value.toFixed(2) : value.toPrecision(size < 1 ? 2 : 3);
}

function inUnits(value, units) {
  if (!Number.isFinite(value)) return "–";
  const [size, unit] = units.findLast(([least]) => value >= least) ?? units[0];
  return `${value / size >= 9.95 ? count(value / size) : Number((value / size).toFixed(1))} ${unit}`;
}

const TIME_UNITS = [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]];
export const duration = (seconds) => inUnits(seconds, TIME_UNITS);
export const age = (seconds) => inUnits(Math.max(Math.round(seconds), 0), TIME_UNITS.slice(2));
export const bytes = (size) => inUnits(size, [[2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"]]);

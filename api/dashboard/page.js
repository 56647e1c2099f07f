// Putting text on the page. Users' text goes in by textContent alone, so it stays text.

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

const TRUSTS = { good: ["good", "good"], weak: ["weak", "warn"], none: ["no answer", "bad"] };
export const setTrust = (element, { trust, diverged }) => setBadge(element, ...(diverged ? ["diverged", "bad"] : TRUSTS[trust]));

/** As `setNote`, for the server's sentences, which have code in backticks or as JSON. */
export function setSentence(element, text) {
  element.hidden = !text;
  if (element.dataset.sentence === (text ?? "")) return;
  element.dataset.sentence = text ?? "";
  const code = (part) => Object.assign(document.createElement("code"), { textContent: part.replace(/^`|`$/g, "") });
  element.replaceChildren(...(text ?? "").split(/(`[^`]+`|\{".*\})/).map((part, k) => (k % 2 ? code(part) : part)));
}

/** Leaves a list alone unless it has changed, since a rewrite would close it. Each option is [value, label]. */
export function setOptions(select, options, chosen) {
  const listed = JSON.stringify(options);
  if (select.dataset.listed !== listed) select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  select.dataset.listed = listed;
  if (select.value !== chosen) select.value = chosen;
}

/** As `setOptions`, for a list that lies unseen over its choice in full. A list's own box would cut a long name short. */
export function setPicker(select, options, chosen) {
  setOptions(select, options, chosen);
  setText($("span", select.parentElement), select.selectedOptions[0]?.text ?? "");
}

export function fill(element, fields) {
  for (const [field, text] of Object.entries(fields)) setText($(`[data-field=${field}]`, element), text);
}

/** Gives the parent one copy of the template for each item. Copies are reused, so focus and clicks survive. */
export function repeat(parent, template, items, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(template.content.firstElementChild.cloneNode(true));
  items.forEach((item, k) => update(parent.children[k], item));
}

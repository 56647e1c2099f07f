// The table of every GVF's answer. The server searches and sorts, and sends one page.

import { showAnswer } from "./answers.js";
import { choice } from "./choice.js";
import { freezing } from "./freezing.js";
import { count, figure, intervalText } from "./numbers.js";
import { $, fill, repeat, setText } from "./page.js";
import { get, poll } from "./server.js";

const PAGE = 50;
const REFRESH_MS = 1000;
const body = $("#list tbody");
const rows = () => [...body.children];
const isInUse = () => body.matches(":focus-within, :active") || (matchMedia("(hover)").matches && body.matches(":hover"));

function trusts({ weak, none }) {
  return (weak ? ` · ${count(weak)} weak` : "") + (none ? ` · ${count(none)} with no answer` : "");
}

function showFigures(row, gvf) {
  showAnswer(row, gvf);
  fill(row, { interval: intervalText(gvf), error: figure(gvf.relative_error) });
  row.cells[2].title = gvf.reason?.replaceAll("`", "") ?? "";
}

export class Table {
  #horde = null;
  #stream = null;
  #query = { search: "", order: "spec", descending: false, offset: 0, limit: PAGE };
  /** The page on show, unless another has been asked for. */
  #page = null;
  /** The answers that the cards show, by name. They are newer than the page's. */
  #onCards = new Map();
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted), { name: "The table", element: $("#list table") });

  constructor() {
    $("#search").oninput = ({ target }) => this.#change({ search: target.value });
    $("#previous").onclick = () => this.#change({ offset: Math.max(this.#query.offset - PAGE, 0) });
    $("#next").onclick = () => this.#change({ offset: this.#query.offset + PAGE });
    for (const heading of document.querySelectorAll("#list th")) heading.onclick = () => this.#sort(heading.dataset.order);
    choice.onChange(() => this.#mark());
    freezing.onChange(() => this.#refresh());
  }

  open(horde, stream) {
    if (horde === this.#horde && stream === this.#stream) return;
    const isNew = horde !== this.#horde;
    [this.#horde, this.#stream] = [horde, stream];
    this.#onCards.clear();
    body.classList.add("pending");
    if (!isNew) return this.#refresh();
    $("#search").value = "";
    body.replaceChildren();
    this.#change({ search: "" });
  }

  /** Gives the rows of the cards' GVFs the same answers, so that the two never show different steps. */
  agreeWith(answers) {
    this.#onCards = new Map(answers.map((answer) => [answer.name, answer]));
    for (const row of rows()) if (this.#onCards.has(row.dataset.name)) showFigures(row, this.#onCards.get(row.dataset.name));
  }

  showWorstFirst() {
    $("#search").value = "";
    this.#change({ search: "", order: "trust", descending: true });
  }

  /** One way, then the other, and then in the spec's order again. */
  #sort(order) {
    const descending = order !== "name";
    if (order !== this.#query.order) this.#change({ order, descending });
    else if (descending === this.#query.descending) this.#change({ descending: !descending });
    else this.#change({ order: "spec", descending: false });
  }

  #mark() {
    for (const row of rows()) row.setAttribute("aria-current", row.dataset.name === choice.gvf);
  }

  #change(changes) {
    Object.assign(this.#query, { offset: 0 }, changes);
    this.#page = null;
    freezing.set(false);
    $("#list .scroll").scrollTop = 0;
    this.#refresh();
  }

  /** While the table has the focus or the pointer, its rows get new answers and stay where they are. */
  async #load(isWanted) {
    if (this.#horde == null || (freezing.isOn && this.#page)) return;
    const before = this.#page, held = before && isInUse() ? before.gvfs.map(({ place }) => place) : null;
    const page = await get("dashboard/gvfs", { horde: this.#horde, stream: this.#stream, ...this.#query, held });
    if (!isWanted() || (before && !held && isInUse())) return;
    if (this.#query.offset && !page.gvfs.length) return this.#change({});
    if (held && page.total !== before.total) {
      this.#page = null; // The places have shifted.
      return this.#refresh();
    }
    this.#show((this.#page = page));
  }

  #show({ total, found, trusts: counts, gvfs }) {
    const { order, descending, offset } = this.#query;
    const focused = rows().find((row) => row.contains(document.activeElement))?.dataset.name;
    repeat(body, $("#gvf-row"), gvfs, (row, gvf) => {
      showFigures(row, this.#onCards.get(gvf.name) ?? gvf);
      fill(row, { name: gvf.name, question: gvf.question });
      row.dataset.name = gvf.name;
      row.cells[0].title = `${gvf.name}\n${gvf.question}`;
      row.onclick = () => {
        choice.make({ gvf: gvf.name });
        $("#question").scrollIntoView({ behavior: "smooth", block: "nearest" });
      };
      if (gvf.name === focused) $("button", row).focus({ preventScroll: true });
    });
    body.classList.remove("pending");
    this.#mark();
    for (const heading of document.querySelectorAll("#list th")) {
      heading.ariaSort = heading.dataset.order !== order ? null : descending ? "descending" : "ascending";
    }
    const none = total ? "No GVF's name has those words." : "This horde has no GVFs yet.";
    setText($("#count"), found ? `${count(offset + 1)}–${count(offset + gvfs.length)} of ${count(found)}` : none);
    setText($("#trusts"), found === total ? trusts(counts) : "");
    $("#pages").hidden = found <= PAGE;
    $("#previous").disabled = offset === 0;
    $("#next").disabled = offset + PAGE >= found;
  }
}

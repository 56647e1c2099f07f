// The table of GVFs. The server searches and sorts, and sends one page.

import { $, count, figure, fill, repeat, setStatus, setText } from "./page.js";
import { get, poll } from "./server.js";

const PAGE = 50;
const REFRESH_MS = 2000;

export class Table {
  #horde = null;
  #chosen = null;
  #choose;
  #query = { search: "", order: "relative_error", descending: true, offset: 0, limit: PAGE };
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted));
  #isPressed = false;

  constructor(choose) {
    this.#choose = choose;
    $("#search").oninput = ({ target }) => this.#change({ search: target.value });
    $("#previous").onclick = () => this.#change({ offset: Math.max(this.#query.offset - PAGE, 0) });
    $("#next").onclick = () => this.#change({ offset: this.#query.offset + PAGE });
    for (const heading of document.querySelectorAll("#list th")) {
      const { order } = heading.dataset;
      heading.onclick = () =>
        this.#change({ order, descending: order === this.#query.order ? !this.#query.descending : order !== "name" });
    }
    // Rows do not move between a press and its click.
    $("#list tbody").onpointerdown = () => (this.#isPressed = true);
    for (const event of ["pointerup", "pointercancel"]) addEventListener(event, () => (this.#isPressed = false));
  }

  open(horde) {
    if (horde === this.#horde) return;
    this.#horde = horde;
    $("#search").value = "";
    $("#list tbody").replaceChildren();
    this.#change({ search: "" });
  }

  mark(gvf) {
    this.#chosen = gvf;
    for (const row of $("#list tbody").children) row.setAttribute("aria-current", row.dataset.name === gvf);
  }

  #change(changes) {
    Object.assign(this.#query, { offset: 0 }, changes);
    $("#list .scroll").scrollTop = 0;
    this.#refresh();
  }

  async #load(isWanted) {
    if (this.#horde == null) return;
    const page = await get("dashboard/gvfs", { horde: this.#horde, ...this.#query });
    if (!isWanted() || this.#isPressed) return;
    if (this.#query.offset && !page.gvfs.length) this.#change({});
    else this.#show(page);
  }

  #show({ total, found, gvfs }) {
    const { order, descending, offset } = this.#query;
    repeat($("#list tbody"), $("#gvf-row"), gvfs, (row, gvf) => {
      fill(row, { name: gvf.name, error: figure(gvf.relative_error), trace: figure(gvf.trace_norm) });
      setStatus($(".badge", row), gvf.status);
      $(".bar span", row).style.width = `${100 * Math.min(gvf.relative_error ?? 0, 1)}%`;
      $(".bar", row).classList.toggle("over", gvf.relative_error > 1);
      row.dataset.name = row.title = gvf.name;
      row.onclick = () => this.#choose(gvf.name);
    });
    this.mark(this.#chosen);
    for (const heading of document.querySelectorAll("#list th")) {
      heading.ariaSort = heading.dataset.order !== order ? null : descending ? "descending" : "ascending";
    }
    const none = total ? "No GVF's name has those words." : "This horde has no GVFs yet.";
    setText($("#count"), found ? `${count(offset + 1)}–${count(offset + gvfs.length)} of ${count(found)}` : none);
    $("#previous").disabled = offset === 0;
    $("#next").disabled = offset + PAGE >= found;
  }
}

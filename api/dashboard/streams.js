// Choosing a horde's stream. The server searches, so there may be any number.

import { choice } from "./choice.js";
import { count } from "./numbers.js";
import { $, setNote, setPicker } from "./page.js";
import { get, poll } from "./server.js";

const REFRESH_MS = 2000;

export class Streams {
  #horde = null;
  #opened;
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted), { name: "The streams", element: $("#stream-picker") });

  /** `opened` is told the horde and the stream to show. The horde is null where there is nothing to show. */
  constructor(opened) {
    this.#opened = opened;
    $("#stream").onchange = ({ target }) => choice.make({ stream: target.value });
    $("#stream-search").oninput = () => this.#refresh();
    choice.onChange(() => {
      // At once, since the list may be slow or fail, and the other stream's answers must not stay up meanwhile.
      if (this.#horde === choice.horde && choice.stream != null) opened(this.#horde, choice.stream);
      this.#refresh();
    });
  }

  open(horde) {
    if (horde === this.#horde) return;
    this.#horde = horde;
    $("#stream-search").value = "";
    for (const part of ["#stream-picker", "#stream-search", "#stream-note"]) $(part).hidden = true;
    this.#opened(null, null);
    this.#refresh();
  }

  async #load(isWanted) {
    const horde = this.#horde, search = $("#stream-search").value.trim();
    if (horde == null || horde !== choice.horde) return;
    const { now, total, found, first, streams } = await get("dashboard/streams", { horde, search, stream: choice.stream });
    if (!isWanted() || horde !== choice.horde) return;
    if (choice.stream == null && first != null) {
      choice.keep({ stream: first });
      return this.#refresh();
    }
    const { stream } = choice, isGone = stream != null && !streams.some(({ name }) => name === stream);
    const options = streams.map(({ name, updated_at: at, silent_after: most }) => [name, now - at > most ? `${name} (silent)` : name]);
    if (isGone) options.unshift([stream, `${stream} (gone)`]);
    setPicker($("#stream"), options, stream);
    $("#stream-picker").hidden = total + isGone < 2;
    $("#stream-search").hidden = !search && found <= streams.length;
    $("#stream-search").placeholder = `Search ${count(total)} streams`;
    setNote($("#stream-note"), isGone ? `The stream “${stream}” has been dropped, or has never sent anything.` : null);
    this.#opened(horde, stream ?? "default");
  }
}

// The chosen GVF: its answers, what is wrong with it, and resetting it.

import { showAge, showAnswers } from "./answers.js";
import { choice } from "./choice.js";
import { History } from "./history.js";
import { count, counted, figure } from "./numbers.js";
import { $, setNote, setSentence, setText } from "./page.js";
import { get, pathOf, poll, send } from "./server.js";

const REFRESH_MS = 200;
const HINT_MS = 10000;

function definition({ ask, cumulant, gamma, terminal, policy, learner }) {
  const parts = { ...(ask ?? { cumulant, γ: gamma, terminal }), policy, learner: learner?.kind };
  return Object.entries(parts).flatMap(([key, value]) => (value == null ? [] : `${key}: ${value}`)).join("  ·  ");
}

function record({ steps, coverage }, faults) {
  const left = Object.entries(faults?.readings ?? {}).map(([signal, times]) => `${count(times)} of “${signal}”`);
  return [
    `It has learned from ${counted(steps, "step")}.`,
    coverage == null ? [] : `Lately its intervals have held ${count(100 * coverage)}% of outcomes.`,
    left.length ? `This stream's readings that were left out as faults: ${left.join(", ")}.` : [],
    faults?.clock_jumps ? `Its clock has jumped ${counted(faults.clock_jumps, "time")}.` : [],
  ].flat().join(" ");
}

/** What the API knows beyond the answer's own reason. */
function advice({ hint, stats }, { reason }) {
  const skips = stats.skipped ? `It has skipped ${counted(stats.skipped, "step")}; the last time, ${stats.skip_reason}.` : "";
  return `${hint == null || hint === reason ? "" : hint} ${skips}`.trim();
}

export class Detail {
  #horde = null;
  #stream = null;
  #gvf = null;
  #heardAt = 0;
  #advised = null;
  #history = new History();
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted));

  constructor() {
    $("#reset").onclick = $("#cure").onclick = () => this.#reset();
    choice.onChange(() => this.#refresh());
    // An answer goes on ageing while the server says nothing.
    setInterval(() => this.#showAge(), 1000);
  }

  open(horde, stream) {
    if (horde === this.#horde && stream === this.#stream) return;
    [this.#horde, this.#stream] = [horde, stream];
    this.#refresh();
  }

  repaint() {
    this.#history.repaint();
  }

  async #load(isWanted) {
    const horde = this.#horde, name = choice.gvf;
    if (horde != null && horde !== choice.horde) return;
    const query = { horde, gvf: name, stream: this.#stream, recording: this.#gvf?.recording, after: this.#history.lastStep };
    let gvf = null, isGone = false;
    try {
      if (horde != null) gvf = await get("dashboard/live", query);
    } catch (refusal) {
      if (![404, 422].includes(refusal.status)) throw refusal;
      isGone = name != null;
    }
    if (!isWanted()) return;
    setNote($("#gone"), isGone ? `The GVF “${name}” has been removed, or never existed. Choose another.` : null);
    $("#detail").hidden = !gvf;
    if (gvf) this.#take(gvf);
  }

  #take(gvf) {
    const answer = gvf.answers.find(({ name }) => name === gvf.name);
    if (choice.gvf == null) choice.keep({ gvf: gvf.name });
    if (gvf.recording !== this.#gvf?.recording) {
      this.#history.begin(gvf.spec, answer.unit);
      this.#advised = null;
    }
    [this.#gvf, this.#heardAt] = [gvf, Date.now()];
    showAnswers(gvf);
    this.#showAge();
    this.#history.add(gvf, answer);
    setText($("#gvf-name"), gvf.name);
    setText($("#definition"), definition(gvf.spec));
    setText($("#record"), record(answer, gvf.faults));
    setText($("#error-now"), figure(answer.relative_error));
    setText($("#trace-now"), figure(answer.trace_norm));
    $("#traces").hidden = !answer.trace_norm;
    this.#advise(answer);
  }

  #showAge() {
    if (this.#gvf) showAge(this.#gvf.now - (this.#gvf.updated_at ?? NaN) + (Date.now() - this.#heardAt) / 1000);
  }

  /** The route with the hint waits in the horde's queue, so it is asked seldom, and only of an answer in doubt. */
  async #advise(answer) {
    const last = this.#advised, isDue = answer.diverged !== last?.diverged || Date.now() - last.at > HINT_MS;
    if (!last || (answer.trust === "good" && last.reason != null) || answer.diverged !== last.diverged) $("#gvf-note").hidden = true;
    // A reason can change at every step, so a new one waits for a second.
    if (!isDue && (answer.reason === last.reason || Date.now() - last.at < 1000)) return;
    const advised = (this.#advised = { reason: answer.reason, diverged: answer.diverged, at: Date.now() });
    if (answer.trust === "good") return;
    const known = await get(pathOf(this.#horde, answer.name)).catch(() => null);
    if (known && advised === this.#advised) this.#note(advice(known, answer), answer.diverged);
  }

  #note(text, isBad) {
    setSentence($("#hint"), text);
    $("#gvf-note").hidden = !text;
    $("#gvf-note").classList.toggle("bad", isBad);
    $("#cure").hidden = !isBad;
  }

  async #reset() {
    const { name } = this.#gvf, path = `${pathOf(this.#horde, name)}/reset`;
    if (!confirm(`Reset “${name}”? It forgets all that it has learned, from every stream.`)) return;
    await send("POST", path).catch(({ message }) => alert(`It was not reset: ${message}`));
    this.#refresh();
  }
}

// The chosen GVF: its answers, what is wrong with it, and curing, resetting or removing it.

import { showAge, showAnswers } from "./answers.js";
import { choice } from "./choice.js";
import { Curve } from "./curve.js";
import { freezing } from "./freezing.js";
import { History } from "./history.js";
import { count, counted, figure } from "./numbers.js";
import { $, setNote, setSentence, setText } from "./page.js";
import { get, pathOf, poll, send, withQuery } from "./server.js";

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
  #recording = null;
  #wantsCurve = true;
  #history = new History();
  #curve = new Curve();
  #shown;
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted), { name: "The answer", element: $("#detail") });

  /** `shown` is told the answers that the cards show. */
  constructor(shown) {
    this.#shown = shown;
    $("#reset").onclick = () => this.#reset();
    $("#cure").onclick = () => this.#cure();
    $("#remove").onclick = () => this.#remove();
    for (const tab of $("#views").children) tab.onclick = () => this.#view(tab.value === "ahead");
    choice.onChange(() => this.#refresh());
    freezing.onChange(() => this.#showAge());
    // An answer goes on ageing while the server says nothing.
    setInterval(() => this.#showAge(), 1000);
  }

  /** Until the new answers come, those of the horde or stream before are out of sight. */
  open(horde, stream) {
    if (horde === this.#horde && stream === this.#stream) return;
    [this.#horde, this.#stream] = [horde, stream];
    $("#detail").classList.add("pending");
    this.#refresh();
  }

  repaint() {
    this.#history.repaint();
    this.#view(this.#wantsCurve);
  }

  async #load(isWanted) {
    const horde = this.#horde, name = choice.gvf;
    if (horde != null && horde !== choice.horde) return;
    const query = { horde, gvf: name, stream: this.#stream, recording: this.#recording, after: this.#history.lastStep };
    let gvf = null, isGone = false;
    try {
      if (horde != null) gvf = await get("dashboard/live", query);
    } catch (refusal) {
      if (![404, 422].includes(refusal.status)) {
        if (isWanted()) this.#shown([]);
        throw refusal;
      }
      isGone = name != null;
    }
    if (!isWanted()) return;
    setNote($("#gone"), isGone ? `The GVF “${name}” has been removed, or never existed. Choose another.` : null);
    $("#detail").hidden = !gvf;
    if (gvf) this.#take(gvf);
    else this.#shown([]);
  }

  #take(gvf) {
    const answer = gvf.answers.find(({ name }) => name === gvf.name);
    if (choice.gvf == null) choice.keep({ gvf: gvf.name });
    if (gvf.recording !== this.#recording) {
      this.#history.begin(gvf.spec, answer.unit);
      [this.#recording, this.#advised] = [gvf.recording, null];
    }
    this.#history.add(gvf, answer);
    if (freezing.isOn) return;
    [this.#gvf, this.#heardAt] = [gvf, Date.now()];
    $("#detail").classList.remove("pending");
    showAnswers(gvf);
    this.#shown(gvf.answers);
    this.#showAge();
    this.#view(this.#wantsCurve);
    setText($("#gvf-name"), gvf.name);
    setText($("#definition"), definition(gvf.spec));
    setText($("#record"), record(answer, gvf.faults));
    setText($("#error-now"), figure(answer.relative_error));
    setText($("#trace-now"), figure(answer.trace_norm));
    $("#traces").hidden = !answer.trace_norm;
    this.#advise(answer);
  }

  /** The curve, where there is one and it is wanted, or else the answers so far. */
  #view(wantsCurve) {
    this.#wantsCurve = wantsCurve;
    const curve = this.#gvf?.curve, showsCurve = Boolean(curve && wantsCurve);
    $("#views").hidden = !curve;
    $("#ahead-view").hidden = !showsCurve;
    $("#past-view").hidden = $("#window").hidden = showsCurve;
    for (const tab of $("#views").children) tab.ariaPressed = (tab.value === "ahead") === showsCurve;
    if (showsCurve) this.#curve.show(curve, this.#gvf.answers[0].unit, this.#history.steps);
  }

  #showAge() {
    if (!this.#gvf) return;
    const since = freezing.isOn ? 0 : (Date.now() - this.#heardAt) / 1000;
    showAge(this.#gvf.now - (this.#gvf.updated_at ?? NaN) + since, this.#gvf.silent_after, freezing.isOn);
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

  #reset() {
    const { name } = this.#gvf, question = `Reset “${name}”? It forgets all that it has learned, from every stream.`;
    return this.#change(question, "reset", "POST", `${pathOf(this.#horde, name)}/reset`);
  }

  #cure() {
    const { name } = this.#gvf, question = `Make the change that is advised, and reset “${name}”? It then learns afresh.`;
    return this.#change(question, "cured", "POST", withQuery("dashboard/cure", { horde: this.#horde, gvf: name }));
  }

  async #remove() {
    const { name, answers } = this.#gvf, question = `Remove “${name}”? What it has learned is lost, and programs that read it get no answer.`;
    const other = answers.find((answer) => answer.name !== name);
    if (await this.#change(question, "removed", "DELETE", pathOf(this.#horde, name))) choice.make({ gvf: other?.name });
  }

  /** Returns whether the reader agreed, and the server did it. */
  async #change(question, done, method, path) {
    if (!confirm(question)) return false;
    const refusal = await send(method, path).then(() => null, (error) => error);
    if (refusal) alert(`It was not ${done}: ${refusal.message}`);
    freezing.set(false);
    this.#refresh();
    return !refusal;
  }
}

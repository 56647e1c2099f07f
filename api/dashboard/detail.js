// The chosen GVF: its question, and its predictions beside what really followed.

import { Chart } from "./charts.js";
import { $, counted, figure, setNote, setStatus, setText } from "./page.js";
import { outcomesOf, returnsOf } from "./returns.js";
import { get, poll } from "./server.js";

const REFRESH_MS = 200;
const STEPS_KEPT = 20000;
const ERRORS_KEPT = 3000;

const hasHorizon = ({ ask }) => ask != null && ("value" in ask || "chance" in ask);

/** What to draw as the signal. A constant cumulant would be a flat line, so the question's endings are drawn. */
function signalOf({ ask, cumulant, terminal }) {
  const perEnding = (step) => (step.gamma != null && step.gamma < 1 ? step.cumulant / (1 - step.gamma) : null);
  if (ask && "average" in ask) return { label: "Signal", scale: "y", of: perEnding };
  if (hasHorizon({ ask })) return { label: "Signal", scale: "value" in ask ? "y" : "own", of: (step) => step.cumulant };
  if (ask ? "time_until" in ask : typeof cumulant === "number" && terminal == null) {
    return { label: "Ending", scale: "own", of: (step) => (step.gamma == null ? null : 1 - step.gamma) };
  }
  return { label: "Signal", scale: "own", of: (step) => step.cumulant };
}

function definition({ ask, cumulant, gamma, terminal, policy, learner }) {
  const parts = { ...(ask ?? { cumulant, γ: gamma, terminal }), policy, learner: learner?.kind };
  return Object.entries(parts).flatMap(([key, value]) => (value == null ? [] : `${key}: ${value}`)).join("  ·  ");
}

function caption({ policy }, signal) {
  const axes = signal.scale === "own" ? ` The ${signal.label.toLowerCase()} uses the right axis.` : "";
  if (policy == null) return `What followed is the answer in hindsight, so it stops short of now.${axes}`;
  const whatIf = "A what-if: what followed is drawn only where the policy allows what the robot did";
  return `${whatIf}, so it is an example, and the prediction need not match it.${axes}`;
}

export class Detail {
  #horde = null;
  #asked = null;
  #gvf = null;
  #hint = null;
  #steps = [];
  #errors = [];
  #frozen = null;
  #nexting = null;
  #shown;
  #error = new Chart($("#error"), [{ tone: "accent", filled: true }], { fromZero: true });
  #trace = new Chart($("#trace"), [{ tone: "trace", filled: true, width: 1 }], { fromZero: true });
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted));

  /** `shown` is told the name of the GVF on show. */
  constructor(shown) {
    this.#shown = shown;
    if (innerWidth < 560) $("#window").value = "100";
    $("#window").onchange = () => this.#draw();
    $("#stream").onchange = () => this.#refresh();
    $("#freeze").onclick = () => this.#freeze(!this.#frozen);
  }

  /** With no `gvf`, the server picks one. */
  open(horde, gvf, streams) {
    const isNew = horde !== this.#horde || gvf !== this.#asked;
    if (horde !== this.#horde) $("#stream").replaceChildren();
    this.#offer(streams);
    [this.#horde, this.#asked] = [horde, gvf];
    if (isNew) this.#refresh();
  }

  /** A legend keeps the colours that it was made with, so a new theme needs a new chart. */
  repaint() {
    if (this.#gvf) this.#makeChart(signalOf(this.#gvf.spec));
    this.#draw();
  }

  #draw() {
    if (!this.#gvf) return;
    const { spec } = this.#gvf, span = Number($("#window").value), signal = signalOf(spec);
    const { steps: all, errors } = this.#frozen ?? { steps: this.#steps, errors: this.#errors };
    const steps = all.slice(-span - 1), ago = steps.map((step) => step.number - steps.at(-1).number);
    const followed = hasHorizon(spec) ? outcomesOf(steps, "chance" in spec.ask) : returnsOf(steps);
    this.#nexting.show([ago, steps.map(signal.of), followed, steps.map((step) => step.prediction)], span);
    this.#trace.show([ago, steps.map((step) => (step.trace_square == null ? null : Math.sqrt(step.trace_square)))], span);
    const errorsAgo = errors.map(({ at }) => at - errors.at(-1).at);
    this.#error.show([errorsAgo, errors.map(({ error }) => error)], Math.max(-errorsAgo[0] || 0, 100));
    $("#waiting").hidden = steps.length > 0;
    $("#nexting").dataset.steps = steps.length;
  }

  #offer(streams) {
    const select = $("#stream"), offered = [...select.options].map((option) => option.value);
    const kept = select.value && !streams.includes(select.value) && streams.length >= offered.length ? [select.value] : [];
    const wanted = [...kept, ...streams], chosen = wanted.includes(select.value) ? select.value : wanted[0];
    if (JSON.stringify(wanted.sort()) !== JSON.stringify(offered)) {
      select.replaceChildren(...wanted.map((name) => new Option(name, name, false, name === chosen)));
    }
    select.hidden = wanted.length < 2;
  }

  #freeze(isFrozen) {
    this.#frozen = isFrozen ? { steps: [...this.#steps], errors: [...this.#errors] } : null;
    $("#freeze").ariaPressed = isFrozen;
    this.#draw();
  }

  async #load(isWanted) {
    let gvf = null;
    if (this.#horde != null) {
      const query = { horde: this.#horde, gvf: this.#asked, stream: $("#stream").value || null };
      const held = { recording: this.#gvf?.recording, after: this.#steps.at(-1)?.number };
      gvf = await get("dashboard/live", { ...query, ...held }).catch((refusal) => {
        if (![404, 422].includes(refusal.status) || this.#asked == null) throw refusal;
        if (isWanted()) location.replace(`#${new URLSearchParams({ horde: this.#horde })}`); // It was removed.
        throw refusal;
      });
    }
    if (!isWanted()) return;
    $("#detail").hidden = !gvf;
    if (gvf) this.#take(gvf);
  }

  #take(gvf) {
    const isNew = gvf.recording !== this.#gvf?.recording || gvf.question !== this.#gvf.question;
    if (isNew) this.#begin(gvf);
    this.#gvf = gvf;
    const steps = gvf.rows.map((row) => Object.fromEntries(gvf.fields.map((field, k) => [field, row[k]])));
    if (steps.length && steps[0].number !== this.#steps.at(-1)?.number + 1) steps[0].joined = false;
    this.#steps = this.#steps.concat(steps).slice(-STEPS_KEPT - 1);

    if (gvf.steps < this.#errors.at(-1)?.at) this.#errors = []; // It was reset.
    if (gvf.steps !== this.#errors.at(-1)?.at) this.#errors.push({ at: gvf.steps, error: gvf.relative_error });
    if (this.#errors.length > ERRORS_KEPT) this.#errors = this.#errors.filter((_, k) => k % 2 === 0);

    setStatus($("#gvf-status"), gvf.status);
    setText($("#definition"), definition(gvf.spec));
    setText($("#error-now"), figure(gvf.relative_error));
    setText($("#trace-now"), figure(gvf.trace_norm));
    this.#explain(gvf);
    if (isNew) this.#freeze(false);
    else if (steps.length && !this.#frozen) this.#draw();
  }

  #begin(gvf) {
    const signal = signalOf(gvf.spec);
    [this.#steps, this.#errors, this.#hint] = [[], [], null];
    setText($("#gvf-name"), gvf.name);
    setText($("#question"), gvf.question);
    setText($("#caption"), caption(gvf.spec, signal));
    this.#makeChart(signal);
    this.#shown(gvf.name);
  }

  #makeChart(signal) {
    this.#nexting?.destroy();
    this.#nexting = new Chart($("#nexting"), [
      { label: signal.label, tone: "signal", scale: signal.scale, width: 1, filled: true },
      { label: "What followed", tone: "return", width: 2 },
      { label: "Prediction", tone: "accent", width: 2 },
    ]);
  }

  #explain({ name, status, skipped }) {
    if (status !== this.#hint?.status) {
      const hint = (this.#hint = { status, text: "" });
      if (status === "diverged" || status === "skipping") {
        // This route waits in the horde's queue, so it is asked once.
        get(`v1/hordes/${encodeURIComponent(this.#horde)}/gvfs/${encodeURIComponent(name)}`).then(
          (known) => (hint.text = known.hint ?? `The last time, ${known.stats.skip_reason}.`),
          () => {},
        );
      }
    }
    const notes = {
      diverged: `This GVF has diverged, and predicts nothing. ${this.#hint.text}`,
      skipping: `This GVF has skipped ${counted(skipped, "step")}. ${this.#hint.text}`,
    };
    setNote($("#gvf-note"), notes[status]);
    $("#gvf-note").classList.toggle("bad", status === "diverged");
  }
}

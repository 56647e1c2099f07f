// The chosen GVF's charts: its answers beside what really followed, and how its learning goes.

import { Chart, band, runsOf } from "./charts.js";
import { freezing } from "./freezing.js";
import { counted, intervalText, valueText } from "./numbers.js";
import { $, setText } from "./page.js";
import { outcomesOf, returnsOf } from "./returns.js";

const STEPS_KEPT = 20000;
const ERRORS_KEPT = 3000;
const FITTED_SPANS = [30, 100, 300, 1000, 3000, 10000, STEPS_KEPT];
const usualSpan = () => (innerWidth < 560 ? 100 : 300);

const hasHorizon = ({ ask }) => ask != null && ("value" in ask || "chance" in ask);

/** What to draw as the signal. A constant cumulant would be a flat line, so the question's endings are drawn. */
function signalOf({ ask, cumulant, terminal }) {
  const perEnding = (step) => (step.gamma != null && step.gamma < 1 ? step.cumulant / (1 - step.gamma) : null);
  if (ask && "average" in ask) return { label: "Signal", scale: "y", of: perEnding };
  if (ask && "value" in ask) return { label: "Signal", scale: "y", of: (step) => step.cumulant };
  if (ask && "chance" in ask) return { label: "Event", scale: "y", of: (step) => step.cumulant && 1 };
  if (ask || (typeof cumulant === "number" && terminal == null)) {
    return { label: "Ending", scale: "own", of: (step) => (step.gamma == null ? null : 1 - step.gamma) };
  }
  return { label: "Signal", scale: "own", of: (step) => step.cumulant };
}

function caption({ policy, ask }, signal, steps, hasFollowed) {
  const sentences = [ask && "chance" in ask ? "" : "The band should hold what followed 9 times in 10.", "Amber marks weak answers."];
  if (policy != null) {
    const sofar = hasFollowed || !steps ? "" : ", which they have not yet done for long enough";
    sentences.push(`In a what-if, what followed is drawn only where the actions really taken fit the policy${sofar}.`);
  } else if (hasFollowed || !steps) sentences.push("What followed is known only in hindsight, so it stops short.");
  else sentences.push(`What followed is not known yet: the question looks beyond the ${counted(steps, "step")} drawn.`);
  if (signal.scale === "own") sentences.push(`The ${signal.label.toLowerCase()} uses the right axis.`);
  return sentences.join(" ").trim();
}

export class History {
  #spec = null;
  #unit = null;
  #steps = [];
  #errors = [];
  #frozen = null;
  #drawn = [];
  #longestWait = 0;
  #nexting = null;
  #error = new Chart($("#error"), [{ tone: "accent", filled: true }], { fromZero: true });
  #trace = new Chart($("#trace"), [{ tone: "trace", filled: true, width: 1 }], { fromZero: true });

  constructor() {
    $("#window").onchange = $("#learning").ontoggle = () => this.#draw();
    freezing.onChange(() => this.#freeze());
  }

  get steps() {
    return this.#frozen?.steps ?? this.#steps;
  }

  get lastStep() {
    return this.#steps.at(-1)?.number;
  }

  begin(spec, unit) {
    [this.#spec, this.#unit, this.#steps, this.#errors, this.#longestWait] = [spec, unit, [], [], 0];
    this.#makeChart();
    freezing.set(false);
    this.#draw();
  }

  add({ fields, rows }, answer) {
    const steps = rows.map((row) => Object.fromEntries(fields.map((field, k) => [field, row[k]])));
    if (steps.length && steps[0].number !== this.lastStep + 1) steps[0].joined = false;
    this.#steps = this.#steps.concat(steps).slice(-STEPS_KEPT - 1);
    if (answer.steps < this.#errors.at(-1)?.at) this.#errors = []; // It was reset.
    if (answer.steps !== this.#errors.at(-1)?.at) this.#errors.push({ at: answer.steps, error: answer.relative_error });
    if (this.#errors.length > ERRORS_KEPT) this.#errors = this.#errors.filter((_, k) => k % 2 === 0);
    if (steps.length && !this.#frozen) this.#draw();
  }

  /** A legend keeps the colours that it was made with, so a new theme needs a new chart. */
  repaint() {
    if (this.#spec) this.#makeChart();
    this.#draw();
  }

  /** Steps go on being kept meanwhile. */
  #freeze() {
    this.#frozen = freezing.isOn ? { steps: [...this.#steps], errors: [...this.#errors] } : null;
    this.#draw();
  }

  /** Wide enough for what followed to fill most of the chart, however far ahead the question looks. */
  #fittedSpan(steps, followed) {
    const last = followed.findLastIndex((value) => value != null);
    // Nothing follows a step that was skipped, as during a fault, however long one waits.
    const wait = this.#spec.policy == null ? followed.length - 1 - Math.max(last, steps.findLastIndex(({ joined }) => !joined) - 1) : 0;
    // Until something has followed, the wait is only known to be longer than the steps so far.
    if (last >= 0) this.#longestWait = Math.max(this.#longestWait, wait);
    const wanted = Math.min(Math.max(usualSpan(), 2 * Math.max(wait, this.#longestWait)), followed.length - 1);
    return FITTED_SPANS.find((span) => span >= wanted) ?? STEPS_KEPT;
  }

  #draw() {
    if (!this.#spec) return;
    const spec = this.#spec, signal = signalOf(spec);
    const { steps: all, errors } = this.#frozen ?? { steps: this.#steps, errors: this.#errors };
    const outcomes = hasHorizon(spec) ? outcomesOf(all, "chance" in spec.ask) : returnsOf(all);
    const span = Number($("#window").value) || this.#fittedSpan(all, outcomes);
    const steps = (this.#drawn = all.slice(-span - 1)), followed = outcomes.slice(-span - 1);
    const ago = steps.map((step) => step.number - steps.at(-1).number);
    const answers = ["value", "high", "low"].map((field) => steps.map((step) => step[field]));
    const isWeak = steps.map((step) => step.value != null && step.doubt !== 0);
    this.#nexting.show([ago, steps.map(signal.of), followed, ...answers], [-span, 0], { underlined: runsOf(ago, isWeak) });
    setText($("#caption"), caption(spec, signal, steps.length, followed.some((value) => value != null)));
    $("#waiting").hidden = steps.length > 0;
    $("#nexting").dataset.steps = steps.length;
    if (!$("#learning").open) return;
    this.#trace.show([ago, steps.map((step) => (step.trace_square == null ? null : Math.sqrt(step.trace_square)))], [-span, 0]);
    const errorsAgo = errors.map(({ at }) => at - errors.at(-1).at);
    this.#error.show([errorsAgo, errors.map(({ error }) => error)], [Math.min(errorsAgo[0] ?? 0, -100), 0]);
  }

  #makeChart() {
    const signal = signalOf(this.#spec), unit = this.#unit;
    const likeAnswer = (value, at) => valueText({ ...this.#drawn[at], unit, value });
    const answer = (value, at) => {
      const interval = intervalText({ ...this.#drawn[at], unit });
      return interval ? `${likeAnswer(value, at)} (${interval})` : likeAnswer(value, at);
    };
    const signalText = signal.scale === "y" ? likeAnswer : (value) => valueText({ value });
    const lines = [
      { label: signal.label, tone: "signal", scale: signal.scale, width: 1, text: signalText },
      { label: "What followed", tone: "return", width: 2, text: likeAnswer },
      { label: "Answer", tone: "accent", width: 2, text: answer },
      ...band("accent"),
    ];
    this.#nexting?.destroy();
    this.#nexting = new Chart($("#nexting"), lines, { unit });
  }
}

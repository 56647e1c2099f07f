// A plan's simulated curve, beside what happens if things go on as usual.

import { ChangingChart, aligned, band, runsOf } from "./charts.js";
import { freezing } from "./freezing.js";
import { count, duration, fromNow, inBand } from "./numbers.js";
import { $, setOptions, setSentence, setText, setTrust } from "./page.js";
import { poll, send, withQuery } from "./server.js";
import { Stages } from "./stages.js";

const REFRESH_MS = 2000;
const card = $("#planning"), form = $("form", card);

/** `good` is how many of the plan's steps can be trusted, or -1 for all. */
function verdict(good, steps, seconds) {
  const at = (step) => `step ${count(step)}${seconds ? ` (${duration(step * seconds)})` : ""}`;
  if (good < 0) return `It can be trusted to its end, at ${at(steps)}.`;
  return good ? `Trust ends after ${at(good)}.` : "It cannot be trusted from its first step.";
}

/** A band that is not trusted can be so wide that all else would look flat, so it may run off the chart. */
function extentOf({ value, low, high, trust }, other, reading) {
  const trusted = (edge) => edge.filter((_, k) => trust[k] === "good");
  const shown = [[reading], value, trusted(low), trusted(high), other?.low, other?.high, other?.value].flat().filter(Number.isFinite);
  const [least, most] = [shown.reduce((a, b) => Math.min(a, b), Infinity), shown.reduce((a, b) => Math.max(a, b), -Infinity)];
  return trust[0] === "good" && most > least ? [least, most] : null;
}

function caption({ usual, holding, signal, step_seconds: seconds }, assumes) {
  const marks = "An amber line under the chart marks where it is weak.";
  const lack = assumes
    ? "The usual forecast knows nothing of the level that you have assumed, so it is left out."
    : `Nothing forecasts “${signal}” over this time as things usually go. To see that, ask for its value at a few horizons.`;
  return [
    "Each band should hold 9 outcomes in 10.",
    seconds ? `Stages are rounded to whole steps of ${duration(seconds)}.` : [],
    usual ? `The dashed line is this horde's own forecast of “${signal}”. ${marks}` : lack,
    holding ? `The dashed line holds the last action instead. ${marks}` : [],
  ].flat().join(" ");
}

/** In the form's own words, where the server names the fields of a request. */
function explained(message) {
  const told = message.match(/^future: ('.*'|".*") is `known_ahead`/);
  return told ? `Too little is known of ${told[1]} ahead. Give the level at which it stays, or shorten the plan.` : message;
}

export class Plan {
  #horde = null;
  #stream = null;
  #stages = new Stages(() => this.#edit());
  #hasForm = false;
  #data = [];
  #chart = new ChangingChart($("#plan-plot"));
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted), { name: "The plan", element: $("#plan-outcome") });

  constructor() {
    card.ontoggle = () => card.open && this.#edit();
    form.oninput = () => this.#edit();
    form.onsubmit = (event) => event.preventDefault();
    freezing.onChange(() => this.#refresh());
  }

  /** The horde is null where none with a model is on show. */
  open(horde, stream, isAlone) {
    if (horde === this.#horde && stream === this.#stream) return;
    if (horde !== this.#horde) [this.#hasForm, form.hidden, card.open] = [false, true, card.open || isAlone];
    [this.#horde, this.#stream, card.hidden] = [horde, stream, horde == null];
    this.#edit();
  }

  /** Until the answer comes, the curve on show is that of another plan. */
  #edit() {
    $("#plan-outcome").classList.add("pending");
    freezing.set(false);
    this.#refresh();
  }

  /** A plan waits in the horde's queue, so none is sent while its card is shut. */
  async #load(isWanted) {
    if (this.#horde == null || !card.open || freezing.isOn) return;
    const invalid = this.#hasForm && $("input:invalid", form);
    if (invalid) return this.#refuse(`${$("span", invalid.parentElement).textContent}: ${invalid.validationMessage}`);
    const request = { stream: this.#stream, ...(this.#hasForm && { signal: $("#plan-signal").value, ...this.#stages.read() }) };
    let reply;
    try {
      reply = await send("POST", withQuery("dashboard/plan", { horde: this.#horde }), request);
    } catch (refusal) {
      if (![404, 413, 422].includes(refusal.status)) throw refusal;
      if (!isWanted()) return;
      this.#refuse(explained(refusal.message));
      // The spec's actions may have changed under the form.
      reply = await send("POST", withQuery("dashboard/plan", { horde: this.#horde }), {});
      return isWanted() && this.#stages.fit(this.#horde, reply) && this.#refresh();
    }
    if (!isWanted()) return;
    setOptions($("#plan-signal"), reply.signals.map((name) => [name, name]), reply.signal);
    [this.#hasForm, form.hidden] = [true, false];
    if (this.#stages.fit(this.#horde, reply) || !reply.plan) return this.#refresh();
    setSentence($("#plan-refused"), null);
    $("#plan-outcome").classList.remove("pending");
    this.#show(reply, Object.keys(request.assumed).length > 0);
  }

  #refuse(message) {
    setSentence($("#plan-refused"), message);
    $("#plan-outcome").classList.add("pending");
  }

  #show(reply, assumes) {
    const { plan, usual, holding, lengths, reading, unit, step_seconds: seconds } = reply;
    const scale = seconds ?? 1, steps = plan.value.map((_, k) => k + 1), other = usual ?? holding;
    const otherSteps = usual?.ahead ?? (holding ? steps : []), placed = (own) => own.map((step) => step * scale);
    const table = (course, own) => [placed([0, ...own]), ...["value", "high", "low"].map((key) => [course?.[key][0] == null ? null : reading, ...(course?.[key] ?? [])])];
    this.#data = aligned(table(plan, steps), ...(other ? [table(other, otherSteps)] : []));
    const textOf = (first) => (_, at) => inBand(this.#data.slice(first), at, unit);
    const lines = [{ label: "This plan", tone: "accent", width: 2.5, text: textOf(1) }, ...band("accent")];
    if (other) lines.push({ label: usual ? "As usual" : "Last action held", tone: "quiet", dashed: true, dots: Boolean(usual), text: textOf(4) }, ...band("quiet"));

    const good = plan.trust.findIndex((word) => word !== "good"), end = steps.length * scale;
    const changes = lengths.slice(1).map((_, k) => ({ at: scale * lengths.slice(0, k + 1).reduce((a, b) => a + b), tone: "signal" }));
    const notes = {
      within: extentOf(plan, other, reading),
      underlined: runsOf(placed(otherSteps), usual?.is_weak ?? holding?.trust.map((word) => word === "weak") ?? []),
      shaded: good < 0 ? [] : [{ run: [good * scale, end], tone: "mark" }],
      rules: good < 0 ? changes : [...changes, { at: good * scale, tone: "warn", text: "Trust ends" }],
    };
    const inSeconds = seconds != null;
    this.#chart.for(lines, { unit, inSeconds, label: (place) => fromNow(place, inSeconds) }).show(this.#data, [0, this.#data[0].at(-1)], notes);
    setTrust($("#plan-trust"), { trust: plan.trust[good] ?? "good" });
    setSentence($("#plan-reason"), `${verdict(good, steps.length, seconds)} ${plan.reason ?? ""}`.trim());
    setText($("#plan-caption"), caption(reply, assumes));
  }
}

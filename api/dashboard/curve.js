// A signal's value at all its horizons, as one curve that leads on from its latest readings.

import { ChangingChart, aligned, band, runsOf } from "./charts.js";
import { counted, fromNow, inBand, valueText } from "./numbers.js";
import { $, setText } from "./page.js";

/** The readings before the latest, as far back as `reach`, at their times before it. */
function pastOf(steps, horizon, reach) {
  const places = [], readings = [];
  for (let k = steps.length - 1, place = 0; k > 0 && steps[k].joined && steps[k].progress > 0 && place > -reach; k--) {
    places.unshift((place -= steps[k].progress * horizon));
    readings.unshift(steps[k].level);
  }
  return [places, readings];
}

export class Curve {
  #chart = new ChangingChart($("#ahead"));
  #data = [];

  /** `steps` are the recorded ones of the chosen GVF, which is one point of the curve. */
  show(curve, unit, steps) {
    const { ahead, value, low, high, reach, chosen, in_seconds: inSeconds } = curve;
    const reading = curve.reading ?? steps.at(-1)?.cumulant ?? null;
    const [before, past] = pastOf(steps, chosen, reach / 2);
    // The curve sets out from the latest reading, where its band has no width.
    const setOut = (values) => [values[0] == null ? undefined : (reading ?? undefined), ...values];
    const data = (this.#data = aligned([[...before, 0], [...past, reading]], [[0, ...ahead], ...[value, high, low].map(setOut)]));
    const lines = [
      { label: "Readings", tone: "text", text: (value) => valueText({ value, unit }) },
      { label: "Forecast", tone: "accent", width: 2.5, dots: true, text: (_, at) => inBand(this.#data.slice(2), at, unit) },
      ...band("accent"),
    ];
    const notes = { underlined: runsOf(ahead, curve.is_weak), rules: [{ at: 0, tone: "signal" }, { at: chosen, tone: "accent" }] };
    this.#chart.for(lines, { unit, inSeconds, label: (place) => fromNow(place, inSeconds) }).show(data, [before.length ? -reach / 2 : 0, reach], notes);
    const about = `Its value at ${counted(ahead.length, "horizon")}${inSeconds ? "" : ", in steps"}. The band should hold 9 outcomes in 10.`;
    const marks = "The upright blue line is at the horizon chosen above, and amber marks weak answers.";
    setText($("#ahead-caption"), ahead.length ? `${about} ${marks}` : "The curve is drawn once there are answers.");
  }
}

// Line charts over steps, time or versions, which follow their element's size and the page's theme.

import { count, figure } from "./numbers.js";

const LEGEND_HEIGHT = 30;
const MARK_HEIGHT = 4;
const MOST_DOTS = 50;
const FONT = "system-ui, sans-serif";
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((k) => k * 10 ** power)).flat();
const ROUND_SECONDS = [
  ...WHOLE_STEPS.slice(0, 12).map((step) => step / 1000),
  ...[10, 15, 30, 60, 120, 300, 600, 900, 1800],
  ...[1, 2, 3, 6, 12].map((hours) => 3600 * hours),
  ...WHOLE_STEPS.map((days) => 86400 * days),
];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function axis(options) {
  return {
    font: `11px ${FONT}`,
    stroke: () => colour("quiet"),
    grid: { stroke: () => colour("line"), width: 1 },
    ticks: { show: false },
    gap: 4,
    ...options,
  };
}

function tick(value) {
  const size = Math.abs(value), rounded = Number(value.toPrecision(12));
  return (size >= 1e7 || (size > 0 && size < 1e-3) ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

const tickIn = (unit, value) => (unit === "probability" ? `${tick(100 * value)}%` : `${tick(value)} ${unit ?? ""}`.trim());
const ago = (steps) => (steps === 0 ? "latest" : `−${count(-steps)}`);
const fitLabels = (_, labels) => 12 + 7 * Math.max(4, ...(labels ?? []).map((label) => label.length));
const hasFigures = ({ data, series }, scale) => data.some((line, k) => k && series[k].scale === scale && line.some(Number.isFinite));

/** A scale with no data has a made-up range, so its axis has no ticks. */
function valueAxis(scale, label, options) {
  const filter = (plot, ticks) => (hasFigures(plot, scale) ? ticks : ticks.map(() => null));
  const values = (_, ticks) => ticks.map((value) => (value == null ? "" : label(value)));
  return axis({ scale, size: fitLabels, space: 24, filter, values, ...options });
}

/** A value with a gap on both sides would have no line. */
function lonePoints(plot, series) {
  const values = plot.data[series];
  return values.flatMap((value, k) => (value != null && values[k - 1] == null && values[k + 1] == null ? k : []));
}

/** Fits the data closely, so that lines on different scales lie over each other. */
function snug(_, least, most) {
  if (least == null) return [0, 1];
  const margin = 0.05 * (most - least > 1e-9 * Math.abs(most) ? most - least : Math.abs(most) || 1);
  return [least - margin, most + margin];
}

function line({ label, tone, width = 1.5, scale = "y", filled = false, edge = false, dashed = false, dots = false, text = figure }) {
  return {
    label,
    scale,
    width: edge ? 0 : width,
    class: edge ? "edge" : undefined,
    dash: dashed ? [6 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    stroke: () => colour(tone),
    fill: filled ? () => `${colour(tone)}24` : undefined,
    points: { show: (plot, k) => dots && plot.data[k].filter(Number.isFinite).length <= MOST_DOTS, size: 5, fill: () => colour(tone), filter: edge || dots ? undefined : lonePoints },
    pxAlign: 0,
    // Only under the cursor, so that the legend's figures are all of one step.
    value: (_, value, __, at) => (at == null || value === undefined ? "" : text(value, at)),
  };
}

/** The two lines that bound a band of this tone. Their data follow each other, the upper first. */
export const band = (tone) => [{ tone, edge: true }, { tone, edge: true }];

/** The runs of places that are marked, each as [from, to] and reaching halfway to its neighbours. */
export function runsOf(places, marks) {
  const runs = [], halfway = (k, step) => (places[k] + (places[k + step] ?? places[k])) / 2;
  marks.forEach((isMarked, k) => {
    if (isMarked && !marks[k - 1]) runs.push([halfway(k, -1)]);
    if (isMarked) runs.at(-1)[1] = halfway(k, 1);
  });
  return runs;
}

function annotate({ ctx, bbox, valToPos }, { underlined = [], shaded = [], rules = [] }) {
  const x = (place) => Math.min(Math.max(valToPos(place, "x", true), bbox.left), bbox.left + bbox.width);
  const pixel = devicePixelRatio, stripe = ([from, to], top, height) => ctx.fillRect(x(from), top, Math.max(x(to) - x(from), pixel), height);
  ctx.save();
  ctx.fillStyle = colour("mark");
  for (const run of underlined) stripe(run, bbox.top + bbox.height, MARK_HEIGHT * pixel);
  for (const { run, tone } of shaded) {
    ctx.fillStyle = `${colour(tone)}26`;
    stripe(run, bbox.top, bbox.height);
  }
  Object.assign(ctx, { font: `${12 * pixel}px ${FONT}`, textBaseline: "top" });
  for (const { at, tone, text = "" } of rules) {
    const isRight = x(at) + ctx.measureText(text).width + 5 * pixel > bbox.left + bbox.width;
    Object.assign(ctx, { fillStyle: colour(tone), textAlign: isRight ? "right" : "left" });
    stripe([at, at], bbox.top, bbox.height);
    ctx.fillText(text, x(at) + (isRight ? -5 : 5) * pixel, bbox.top + 2 * pixel);
  }
  ctx.restore();
}

export class Chart {
  #plot;
  #notes = {};

  /**
   * A line on the scale `own` gets the right-hand axis. `label` gives the text under a place on the x axis, which is in
   * whole steps or `inSeconds`. `unit` follows each figure on the left-hand axis.
   */
  constructor(element, lines, { fromZero = false, label = ago, inSeconds = false, unit = null } = {}) {
    const edges = lines.flatMap(({ edge }, k) => (edge ? k + 1 : []));
    const hasLegend = lines.length > 1;
    const size = () => {
      const legend = hasLegend ? element.querySelector(".u-legend")?.offsetHeight || LEGEND_HEIGHT : 0;
      return { width: element.clientWidth, height: Math.max(element.clientHeight - legend, 60) };
    };
    const hasOwnScale = lines.some(({ scale }) => scale === "own");
    const options = {
      ...size(),
      padding: [8, hasOwnScale ? 0 : 28, 0, 0],
      legend: { show: hasLegend },
      cursor: { show: hasLegend, y: false, drag: { x: false, y: false } },
      scales: {
        x: { time: false },
        y: { range: (plot, least, most) => (fromZero ? [0, most * 1.1 || 1] : snug(plot, ...(this.#notes.within ?? [least, most]))) },
        own: { range: snug },
      },
      axes: [
        axis({ size: 24, space: 70, values: (_, ticks) => ticks.map(label), grid: { show: false }, incrs: inSeconds ? ROUND_SECONDS : WHOLE_STEPS }),
        valueAxis("y", (value) => tickIn(unit, value)),
        ...(hasOwnScale ? [valueAxis("own", tick, { side: 1, grid: { show: false } })] : []),
      ],
      series: [{}, ...lines.map(line)],
      bands: edges.filter((_, k) => k % 2 === 0).map((upper) => ({ series: [upper, upper + 1], fill: () => `${colour(lines[upper].tone)}2e` })),
      hooks: { drawAxes: [(plot) => annotate(plot, this.#notes)] }, // Under the lines.
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], element);
    this.#plot.root.classList.add("empty");
    this.observer = new ResizeObserver(() => this.#plot.setSize(size()));
    for (const watched of [element, ...element.querySelectorAll(".u-legend")]) this.observer.observe(watched);
  }

  /**
   * `data` is the places on the x axis, and then each line's values: null for a gap, and undefined where the line only
   * has no point. `notes` may have runs that are `underlined` or `shaded`, upright `rules`, and the values
   * that the y axis stays `within`.
   */
  show(data, [min, max], notes = {}) {
    this.#notes = this.#plot.notes = notes;
    this.#plot.root.classList.toggle("empty", !data.slice(1).some((values) => values.some(Number.isFinite)));
    this.#plot.batch(() => {
      this.#plot.setData(data);
      this.#plot.setScale("x", { min, max });
    });
  }

  destroy() {
    this.observer.disconnect();
    this.#plot.destroy();
  }
}

/** A chart whose lines and axes depend on what it shows. It is made again when they change, or the theme does. */
export class ChangingChart {
  #element;
  #chart = null;
  #key = null;

  constructor(element) {
    this.#element = element;
  }

  /** A legend keeps the colours that it was made with, so the theme is part of the key. */
  for(lines, options) {
    const key = JSON.stringify([lines, options, document.documentElement.dataset.theme]);
    if (key !== this.#key) {
      this.#chart?.destroy();
      [this.#key, this.#chart] = [key, new Chart(this.#element, lines, options)];
    }
    return this.#chart;
  }
}

/** Lays lines that each have their own places on one axis. Each is [places, ...values]. */
export function aligned(...tables) {
  const places = [...new Set(tables.flatMap(([own]) => own))].sort((a, b) => a - b);
  const spread = ([own, ...lines]) => {
    const at = new Map(own.map((place, k) => [place, k]));
    return lines.map((values) => places.map((place) => values[at.get(place)]));
  };
  return [places, ...tables.flatMap(spread)];
}

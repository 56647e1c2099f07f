// Line charts over recent steps or versions, which follow their element's size and the page's theme.

import { count, figure } from "./numbers.js";

const LEGEND_HEIGHT = 30;
const MARK_HEIGHT = 4;
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((k) => k * 10 ** power)).flat();
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function axis(options) {
  return {
    font: "11px system-ui, sans-serif",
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
const valueAxis = (options) => axis({ size: fitLabels, space: 24, values: (_, ticks) => ticks.map(tick), ...options });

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

function line({ label, tone, width = 1.5, scale = "y", filled = false, edge = false, text = figure }) {
  return {
    label,
    scale,
    width: edge ? 0 : width,
    class: edge ? "edge" : undefined,
    stroke: () => colour(tone),
    fill: filled ? () => `${colour(tone)}24` : undefined,
    points: { show: false, size: 5, fill: () => colour(tone), filter: edge ? undefined : lonePoints },
    pxAlign: 0,
    // Only under the cursor, so that the legend's figures are all of one step.
    value: (_, value, __, at) => (at == null ? "" : text(value, at)),
  };
}

/** Underlines the places that are marked. */
function underline({ ctx, bbox, data, valToPos }, marks) {
  const height = MARK_HEIGHT * devicePixelRatio;
  const x = (step) => Math.min(Math.max(valToPos(step, "x", true), bbox.left), bbox.left + bbox.width);
  ctx.save();
  ctx.fillStyle = colour("mark");
  for (let first = marks.indexOf(true); first >= 0; ) {
    const next = marks.indexOf(false, first), left = x(data[0][first] - 0.5);
    ctx.fillRect(left, bbox.top + bbox.height, x(data[0].at(next < 0 ? -1 : next - 1) + 0.5) - left, height);
    first = next < 0 ? -1 : marks.indexOf(true, next);
  }
  ctx.restore();
}

export class Chart {
  #plot;
  #marks = [];

  /**
   * A line on the scale `own` gets the right-hand axis. Two that are an `edge`, the upper first, bound a band.
   * `label` gives the text under a place on the x axis, and `unit` follows each figure on the left-hand one.
   */
  constructor(element, lines, { fromZero = false, label = ago, unit = null } = {}) {
    const edges = lines.flatMap(({ edge }, k) => (edge ? k + 1 : []));
    const hasLegend = lines.length > 1;
    const size = () => {
      const legend = hasLegend ? element.querySelector(".u-legend")?.offsetHeight || LEGEND_HEIGHT : 0;
      return { width: element.clientWidth, height: Math.max(element.clientHeight - legend, 60) };
    };
    const hasOwnScale = lines.some(({ scale }) => scale === "own");
    const options = {
      ...size(),
      padding: [8, hasOwnScale ? 0 : 18, 0, 0],
      legend: { show: hasLegend },
      cursor: { show: hasLegend, y: false, drag: { x: false, y: false } },
      scales: {
        x: { time: false },
        y: { range: fromZero ? (_, __, most) => [0, most * 1.1 || 1] : snug },
        own: { range: snug },
      },
      axes: [
        axis({ size: 24, space: 70, values: (_, ticks) => ticks.map(label), grid: { show: false }, incrs: WHOLE_STEPS }),
        valueAxis({ values: (_, ticks) => ticks.map((value) => tickIn(unit, value)) }),
        ...(hasOwnScale ? [valueAxis({ scale: "own", side: 1, grid: { show: false } })] : []),
      ],
      series: [{}, ...lines.map(line)],
      bands: edges.length ? [{ series: edges, fill: () => `${colour("accent")}2e` }] : [],
      hooks: { draw: [(plot) => underline(plot, this.#marks)] },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], element);
    this.observer = new ResizeObserver(() => this.#plot.setSize(size()));
    for (const watched of [element, ...element.querySelectorAll(".u-legend")]) this.observer.observe(watched);
  }

  /** `data` is the steps, counted back from `last`, and then each line's values. */
  show(data, span, last = 0, marks = []) {
    this.#marks = marks;
    this.#plot.batch(() => {
      this.#plot.setData(data);
      this.#plot.setScale("x", { min: last - span, max: last });
    });
  }

  destroy() {
    this.observer.disconnect();
    this.#plot.destroy();
  }
}

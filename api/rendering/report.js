const { axis, plots, alarms } = JSON.parse(document.getElementById("data").textContent);
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);
// Readings and ticks come rounded to what can be seen, which for a latitude is eight digits or more.
const number = (value) => (value == null ? "-" : String(+value.toPrecision(15)));
const line = (label, name, more) => ({ label, stroke: colour(name), width: 1.5, value: (_, v) => number(v), ...more });
const edge = (label) => line(label, "--band", { width: 0, class: "edge", points: { show: false } });
const grid = { stroke: colour("--line"), width: 1 };
const ruler = { stroke: colour("--quiet"), grid, ticks: grid, font: "12px system-ui, sans-serif" };
const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font: ruler.font });
const roomFor = (_, texts) => 20 + Math.ceil(Math.max(30, ...(texts ?? []).map((text) => pen.measureText(text).width)));

// All of an axis's labels have as many decimals as the finest.
function labels(_, ticks) {
  const texts = ticks.map(number);
  if (texts.some((text) => text.includes("e"))) return texts;
  const decimals = Math.max(0, ...texts.map((text) => text.split(".")[1]?.length ?? 0));
  return ticks.map((tick) => tick.toFixed(decimals));
}

// An early band can be many times wider than the answers, and must not flatten them.
function range(plot) {
  const extent = (...series) => {
    const known = series.flat().filter((value) => value != null);
    return known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  };
  const [low, high] = extent(plot.return, plot.prediction);
  return (_, min, max) => uPlot.rangeNum(Math.max(min, 1.5 * low - high / 2), Math.min(max, 1.5 * high - low / 2), 0.05, true);
}

function draw(box, x, series, columns, { y = {}, ...more }) {
  const options = {
    width: box.clientWidth,
    height: 220,
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1e3), x.zone),
    scales: { x: { time: x.is_date }, y },
    axes: [
      { ...ruler, ...(x.has_no_day && { values: "{HH}:{mm}:{ss}", space: 80 }) },
      { ...ruler, size: roomFor, values: labels },
    ],
    series: [{ label: x.label, ...(x.has_no_day && { value: "{HH}:{mm}:{ss}" }) }, ...series],
    ...more,
  };
  const chart = new uPlot(options, [x.values, ...columns], box);
  new ResizeObserver(() => chart.setSize({ width: box.clientWidth, height: options.height })).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw());
}

// However brief an alarm is, its shade is wide enough to see.
function shade(chart, marked) {
  const { ctx, bbox } = chart;
  const [from, to] = marked.map((x) => chart.valToPos(x, "x", true));
  const left = Math.max(from - 2, bbox.left);
  const right = Math.min(to + 2, bbox.left + bbox.width);
  ctx.save();
  ctx.fillStyle = colour("--alarm")();
  ctx.fillRect(left, bbox.top, Math.max(right - left, 0), bbox.height);
  ctx.restore();
}

document.querySelectorAll(".alarm").forEach((box, k) => {
  const alarm = alarms[k];
  const hooks = { drawClear: [(chart) => shade(chart, alarm.marked)] };
  draw(box, alarm.axis, [line(alarm.label, "--accent")], [alarm.readings], { hooks });
});

document.querySelectorAll(".plot").forEach((box, k) => {
  const plot = plots[k];
  const series = [
    edge("High"),
    edge("Low"),
    line("What happened", "--outcome", { spanGaps: false }),
    line("Predicted", "--accent"),
    line("Last reading", "--naive", { width: 1, show: false }),
  ];
  const columns = [plot.high, plot.low, plot.return, plot.prediction, plot.last_reading];
  draw(box, axis, series, columns, { y: { range: range(plot) }, bands: [{ series: [1, 2], fill: colour("--band") }] });
});

const headings = [...document.querySelectorAll("#errors thead th")];
const body = document.querySelector("#errors tbody");
const collator = new Intl.Collator(undefined, { numeric: true });
headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const isText = column < 2;
    const key = (row) => (isText ? row.cells[column].dataset.key || null : JSON.parse(row.cells[column].dataset.key));
    const keyed = [...body.rows].map((row) => [key(row), row]);
    // Rows with nothing to compare stay last.
    keyed.sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * (isText ? collator.compare(a, b) : a - b)));
    body.append(...keyed.map(([, row]) => row));
  });
});

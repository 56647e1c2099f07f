// Numbers as text.

const MOST_DIGITS = 9;

export const count = (value) => Math.round(value).toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** A statistic, to two or three digits. */
export function figure(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size >= 1e7 || size < 1e-3) return value.toExponential(1);
  return size >= 100 ? count(value) : size >= 0.01 && size < 1 ? value.toFixed(2) : value.toPrecision(size < 1 ? 2 : 3);
}

const formats = [];
const fixed = (value, decimals) =>
  (formats[decimals] ??= new Intl.NumberFormat("en", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    signDisplay: "negative",
  })).format(value).replace("-", "−");
const decimalsFor = (size, digits) => digits - 1 - Math.floor(Math.log10(size));

/** Only a certainty reads 0% or 100%. */
function percent(chance) {
  const gap = 100 * Math.min(Math.abs(chance), Math.abs(1 - chance));
  if (gap > 0 && gap < 0.001) return chance < 0.5 ? "<0.001%" : ">99.999%";
  return `${fixed(100 * chance, gap > 0 ? Math.max(decimalsFor(gap, 1), 1) : 0)}%`;
}

/** Writes an answer's numbers alike: to two digits of its interval's width, and with hundredths unless it is a time. */
function writerFor({ value, low, high, unit }) {
  const size = Math.max(Math.abs(value), Math.abs(low ?? 0), Math.abs(high ?? 0)) || 1;
  const wanted = high > low ? decimalsFor(high - low, 2) : decimalsFor(size, 3);
  const least = size >= 1e5 || unit === "s" || unit === "steps" ? 0 : 2;
  const decimals = Math.min(Math.max(wanted, least), decimalsFor(size, MOST_DIGITS));
  if (size >= 1e-4 && size < 1e12) return (number) => fixed(number, Math.max(decimals, 0));
  const digits = Math.min(Math.max(wanted - decimalsFor(size, 1), 2), MOST_DIGITS - 1);
  return (number) => number.toExponential(digits).replace(/^-/, "−");
}

const withUnit = (text, unit) => (unit ? `${text} ${unit}` : text);

export function valueText(answer) {
  if (answer.value == null) return "–";
  return answer.unit === "probability" ? percent(answer.value) : withUnit(writerFor(answer)(answer.value), answer.unit);
}

export function intervalText(answer) {
  if (answer.low == null) return "";
  return withUnit([answer.low, answer.high].map(writerFor(answer)).join(" to "), answer.unit);
}

/** An answer with its interval, from a chart's lines of values, highs and lows. */
export function inBand([values, highs, lows], at, unit) {
  const answer = { value: values[at], high: highs[at], low: lows[at], unit };
  return answer.high > answer.low ? `${valueText(answer)} (${intervalText(answer)})` : valueText(answer);
}

function inUnits(value, units) {
  if (!Number.isFinite(value)) return "–";
  const [size, unit] = units.findLast(([least]) => value >= least) ?? units[0];
  return `${value / size >= 9.95 ? count(value / size) : Number((value / size).toFixed(1))} ${unit}`;
}

const TIME_UNITS = [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]];
export const duration = (seconds) => inUnits(seconds, TIME_UNITS);
export const age = (seconds) => inUnits(Math.max(Math.round(seconds), 0), TIME_UNITS.slice(2));
export const ago = (seconds) => (seconds < 1.5 ? "just now" : `${age(seconds)} ago`);
export function fromNow(place, inSeconds) {
  const size = Math.abs(place);
  if (size < 1e-9) return "now";
  // In the largest unit that leaves it whole or in tenths, so that 36 h is not called 2 d, nor 75 s 1.3 min.
  const isRound = ([least]) => size >= least && Math.abs((10 * size) / least - Math.round((10 * size) / least)) < 1e-6;
  const [least, unit] = TIME_UNITS.findLast(isRound) ?? TIME_UNITS[0];
  return `${place < 0 ? "−" : "+"}${inSeconds ? `${Number((size / least).toFixed(1))} ${unit}` : count(size)}`;
}
export const bytes = (size) => inUnits(size, [[2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"]]);

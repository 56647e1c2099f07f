// The answers to one question, side by side: one for each policy that it is asked under.

import { choice } from "./choice.js";
import { ago, duration, intervalText, isSilent, valueText } from "./numbers.js";
import { $, fill, repeat, setSentence, setText, setTrust } from "./page.js";

const LONG_SECONDS = 120;

/** Fills an element's `data` and its badge. */
export function showAnswer(element, answer) {
  setText($("data", element), valueText(answer));
  $("data", element).value = answer.value ?? "";
  setTrust($(".badge", element), answer);
}

function interval(answer) {
  const long = answer.unit === "s" && answer.value >= LONG_SECONDS ? `About ${duration(answer.value)}. ` : "";
  if (answer.low != null) return `${long}9 times in 10: ${intervalText(answer)}`;
  return answer.value == null || answer.unit === "probability" ? "" : `${long}No interval yet`;
}

/** Draws each answer and its interval on one scale, so that they can be compared at a glance. */
function showRanges(tiles, answers) {
  const numbers = answers.flatMap(({ value, low, high }) => [value, low, high]).filter((number) => number != null);
  const [least, most] = answers[0].unit === "probability" ? [0, 1] : [Math.min(...numbers), Math.max(...numbers)];
  const share = (number) => (most > least ? (100 * (number - least)) / (most - least) : 50);
  answers.forEach(({ value, low, high }, k) => {
    const range = $(".range", tiles[k]);
    range.hidden = answers.length < 2 || value == null;
    Object.assign($("i", range).style, { left: `${share(low ?? value)}%`, right: `${100 - share(high ?? value)}%` });
    $("b", range).style.left = `${share(value)}%`;
  });
}

export function showAnswers({ name, question, answers }) {
  setText($("#question"), `${question}?`);
  repeat($("#answers"), $("#answer-tile"), answers, (tile, answer) => {
    showAnswer(tile, answer);
    fill(tile, { name: answer.name, condition: answer.condition, interval: interval(answer) });
    setSentence($("[data-field=reason]", tile), answer.reason);
    tile.setAttribute("aria-current", answer.name === name);
    tile.onclick = () => choice.make({ gvf: answer.name });
  });
  showRanges($("#answers").children, answers);
}

/** `seconds` is NaN for a stream that has not begun. */
export function showAge(seconds) {
  for (const tile of $("#answers").children) fill(tile, { age: Number.isNaN(seconds) ? "" : ago(seconds) });
  $("#panels").classList.toggle("silent", isSilent(seconds));
}

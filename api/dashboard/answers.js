// The answers to one question, side by side: one for each policy that it is asked under.

import { choice } from "./choice.js";
import { ago, count, duration, intervalText, valueText } from "./numbers.js";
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
    range.hidden = answers.length < 2;
    range.classList.toggle("pending", value == null);
    Object.assign($("i", range).style, { left: `${share(low ?? value)}%`, right: `${100 - share(high ?? value)}%` });
    $("b", range).style.left = `${share(value)}%`;
  });
}

/** The chosen answer's reason, or else that of another on show. It has a place of fixed size, so that nothing jumps. */
function showReason(name, answers) {
  const chosen = answers.find((answer) => answer.name === name), doubted = [chosen, ...answers].find(({ reason }) => reason);
  const sentence = doubted === chosen ? chosen.reason : doubted && `I${doubted.condition.slice(1)}: ${doubted.reason}`;
  setSentence($("#reason"), sentence ?? `Nothing casts doubt on ${answers.length > 1 ? "these answers" : "this answer"}.`);
  $("#reason").classList.toggle("doubt", Boolean(doubted));
}

function showCases({ first, total, next }, shown) {
  $("#cases").hidden = total === shown;
  setText($("#cases span"), `Cases ${count(first + 1)}–${count(first + shown)} of ${count(total)}`);
  setText($("#cases button"), first + shown < total ? "Show the next" : "Back to the first");
  $("#cases button").onclick = () => choice.make({ gvf: next });
}

export function showAnswers({ name, question, answers, cases }) {
  setText($("#question"), `${question}?`);
  repeat($("#answers"), $("#answer-tile"), answers, (tile, answer) => {
    showAnswer(tile, answer);
    fill(tile, { name: answer.name, condition: answer.condition, interval: interval(answer) });
    tile.title = answer.reason?.replaceAll("`", "") ?? "";
    tile.setAttribute("aria-current", answer.name === name);
    tile.onclick = () => choice.make({ gvf: answer.name });
  });
  $("#answers").classList.toggle("chances", answers[0].unit === "probability");
  showRanges($("#answers").children, answers);
  showReason(name, answers);
  showCases(cases, answers.length);
}

/** `seconds` is NaN for a stream that has not begun. */
export function showAge(seconds, silentAfter, isFrozen) {
  const age = isFrozen ? "frozen" : Number.isNaN(seconds) ? "" : ago(seconds);
  for (const tile of $("#answers").children) fill(tile, { age });
  $("#panels").classList.toggle("silent", seconds > silentAfter);
}

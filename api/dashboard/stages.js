// The form in which a plan is written: actions in turn, each held for a while.

import { $, repeat, setOptions, setText } from "./page.js";

const MOST_STAGES = 20;
const FIRST_SPAN = "20";
const list = $("#stages");
const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);

function numberField(label, { name, unit, range }) {
  setText($("span", label), withUnit(name, unit));
  Object.assign(label.control, { name, min: range?.[0] ?? "", max: range?.[1] ?? "" });
}

/** The last action, to a few digits and within its range, since a plan that was never tried has no answer. */
function firstAction({ names, numbers }, last) {
  if (names.length) return last ?? names[0];
  return numbers.map(({ range: given }, k) => {
    const [low, high] = given ?? [-Infinity, Infinity], level = last?.[k] ?? (given ? (low + high) / 2 : 0);
    return Math.min(Math.max(Number(level.toPrecision(3)), low), high);
  });
}

export class Stages {
  #actions = null;
  #layout = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
    $("#add-stage").onclick = () => {
      this.#add(this.read().stages.at(-1));
      changed();
    };
  }

  /** Begins again if the horde, its actions or what it knows ahead have changed. Returns whether it did. */
  fit(horde, { actions, known_ahead: knownAhead, last_action: last }) {
    const layout = JSON.stringify([horde, actions, knownAhead]);
    if (layout === this.#layout) return false;
    [this.#layout, this.#actions] = [layout, actions];
    list.replaceChildren();
    this.#add({ action: firstAction(actions, last), span: FIRST_SPAN });
    $("#assumed").hidden = !knownAhead.length;
    repeat($("#assumed div"), $("#number-field"), knownAhead, (label, signal) => {
      numberField(label, signal);
      Object.assign(label.control, { value: "", required: false, placeholder: "as sent" });
    });
    return true;
  }

  read() {
    const stages = [...list.children].map((row) => ({
      action: this.#actions.names.length ? $("select", row).value : [...row.querySelectorAll("[type=number]")].map((input) => input.valueAsNumber),
      span: $("[data-field=span]", row).value.trim(),
    }));
    const given = [...$("#assumed").querySelectorAll("input")].filter(({ value }) => value !== "");
    return { stages, assumed: Object.fromEntries(given.map(({ name, valueAsNumber }) => [name, valueAsNumber])) };
  }

  #add({ action, span }) {
    const row = $("#stage").content.firstElementChild.cloneNode(true), { names, numbers } = this.#actions;
    $(".choice", row).hidden = !names.length;
    if (names.length) setOptions($("select", row), names.map((name) => [name, name]), action);
    repeat($(".numbers", row), $("#number-field"), numbers, (label, number) => {
      numberField(label, number);
      label.control.value = action[numbers.indexOf(number)];
    });
    $("[data-field=span]", row).value = span;
    $("button", row).onclick = () => {
      row.remove();
      this.#count();
      this.#changed();
    };
    list.append(row);
    this.#count();
  }

  #count() {
    $("#add-stage").disabled = list.children.length >= MOST_STAGES;
    for (const button of list.querySelectorAll("button")) button.hidden = list.children.length < 2;
  }
}

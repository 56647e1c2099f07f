// Whether the answers on show stand still, so that they can be read. Alarms never do.

import { choice } from "./choice.js";
import { $ } from "./page.js";

const listeners = [];

export const freezing = {
  isOn: false,
  onChange: (listener) => listeners.push(listener),
  set(isOn) {
    if (isOn === this.isOn) return;
    $("#freeze").ariaPressed = this.isOn = isOn;
    for (const listener of listeners) listener();
  },
};

$("#freeze").onclick = () => freezing.set(!freezing.isOn);
choice.onChange(() => freezing.set(false));

// The cards of a horde's searched policies, each with its return by version.

import { Chart } from "./charts.js";
import { count, counted } from "./numbers.js";
import { $, fill, repeat } from "./page.js";
import { get, poll } from "./server.js";

const REFRESH_MS = 2000;
const LINES = [
  { label: "Earned", tone: "accent", width: 2 },
  { label: "Estimated", tone: "return" },
];

export class Policies {
  #horde = null;
  #policies = [];
  #charts = [];
  #refresh = poll(REFRESH_MS, async (isWanted) => {
    const policies = this.#horde == null ? [] : await get("dashboard/policies", { horde: this.#horde });
    if (isWanted()) this.#show(policies);
  }, { name: "The policies", element: $("#policies") });

  open(horde) {
    if (horde === this.#horde) return;
    this.#horde = horde;
    this.#show([]);
    this.#refresh();
  }

  repaint() {
    this.#show(this.#policies);
  }

  #show(policies) {
    this.#policies = policies;
    for (const chart of this.#charts.splice(policies.length)) chart.destroy();
    repeat($("#policies"), $("#policy-card"), policies, (card, policy) => {
      const { name, version, versions, memory } = policy;
      const discarded = memory.discarded ? ` · ${count(memory.discarded)} discarded` : "";
      fill(card, { name, version: `version ${version}`, memory: `${counted(memory.episodes, "episode")} kept${discarded}` });
      const chart = (this.#charts[policies.indexOf(policy)] ??= new Chart($(".plot", card), LINES, { label: count }));
      const numbers = versions.map((known) => known.version), last = Math.max(numbers.at(-1), 1);
      const lines = [versions.map((known) => known.return.mean), versions.map((known) => known.estimated_return)];
      chart.show([numbers, ...lines], [0, last]);
    });
  }
}

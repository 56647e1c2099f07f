// Breaking a sensor of the demo's robot, which says what it offers.

import { $, setOptions, setText } from "./page.js";
import { send, withQuery } from "./server.js";

/** `faults` is null for any other horde. `changed` is called once the server has the visitor's choice. */
export function showDemo(horde, faults, changed) {
  $("#demo").hidden = !faults;
  if (!faults) return;
  const { offered, chosen } = faults, select = $("#fault");
  setOptions(select, offered.map((fault) => [fault, fault]), chosen ?? (offered.includes(select.value) ? select.value : offered[0]));
  select.disabled = chosen != null;
  setText($("#break"), chosen == null ? "Break a sensor" : "Mend it");
  $("#break").onclick = async () => {
    const path = withQuery("dashboard/demo/fault", { horde, fault: chosen == null ? select.value : null });
    await send("PUT", path).catch(({ message }) => alert(`The robot was not told: ${message}`));
    changed();
  };
}

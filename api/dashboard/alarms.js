// A horde's alarms: those that are on, the latest that have ended, and the readings with which one began.

import { ChangingChart } from "./charts.js";
import { choice } from "./choice.js";
import { ago, count, counted } from "./numbers.js";
import { $, fill, repeat, setBadge, setNote, setText } from "./page.js";
import { get, pathOf, poll, send } from "./server.js";

const REFRESH_MS = 500;
const GAP_STEPS = 16;
const sensorOf = ({ signal, index }) => (index == null ? signal : `${signal}[${index}]`);

function status({ total, on, is_watched: isWatched }, stream) {
  if (total) return [`${counted(total, "alarm")}`, "bad", total > on.length ? `The newest ${on.length} are listed.` : total > 1 ? "The newest is first in the list." : ""];
  if (isWatched) return ["No alarms", "good", ""];
  return ["Not watching yet", "warn", `It is learning what is normal from the first 400 readings${stream === "default" ? "" : " of this stream"}.`];
}

function when({ stream, started_at: startedAt, ending }, now) {
  // A replayed or simulated stream may have its own clock, far from ours.
  const age = now - startedAt, began = age > -60 && age < 86400 ? ago(age) : new Date(1000 * startedAt).toLocaleString();
  return [stream === "default" ? [] : stream, `began ${began}`, ending ?? []].flat().join(" · ");
}

export class Alarms {
  #horde = null;
  #stream = null;
  /** The id of the one that the reader has opened. Without one, the newest that is on is open. */
  #opened = null;
  /** The steps that the chart leaves out, between the alarm's start and the latest readings. */
  #cut = null;
  #chart = new ChangingChart($("#alarm-plot"));
  #refresh = poll(REFRESH_MS, (isWanted) => this.#load(isWanted), { name: "The alarms", element: $("#alarms") });

  constructor() {
    $("#past").onclick = () => {
      $("#past").ariaExpanded = $("#past").ariaExpanded !== "true";
      this.#openAlarm(null);
    };
  }

  /** The horde is null where none with alarms is on show. */
  open(horde, stream) {
    if (horde === this.#horde && stream === this.#stream) return;
    if (horde !== this.#horde) [this.#opened, $("#alarms").hidden] = [null, true];
    [this.#horde, this.#stream] = [horde, stream];
    this.#refresh();
  }

  #openAlarm(id) {
    this.#opened = id;
    this.#refresh();
  }

  async #load(isWanted) {
    if (this.#horde == null) return;
    const query = { horde: this.#horde, stream: this.#stream, opened: this.#opened };
    const page = await get("dashboard/alarms", query).catch((refusal) => {
      // Nothing at all would look like no alarms.
      if (isWanted()) {
        $("#alarms").hidden = false;
        setBadge($("#alarm-count"), "Alarms unknown", "warn");
      }
      throw refusal;
    });
    if (!isWanted()) return;
    $("#alarms").hidden = !page;
    if (page) this.#show(page);
  }

  #show(page) {
    const { on, ended, opened, now } = page, showsPast = $("#past").ariaExpanded === "true";
    const listed = showsPast ? [...on, ...ended] : on;
    if (this.#opened != null && !listed.some(({ id }) => id === this.#opened)) return this.#openAlarm(null);
    const [text, tone, note] = status(page, this.#stream);
    setBadge($("#alarm-count"), text, tone);
    setNote($("#alarm-note"), note);
    $("#alarms").classList.toggle("on", page.total > 0);
    $("#past").hidden = !ended.length;
    $("#alarm-list").hidden = !listed.length;
    repeat($("#alarm-list"), $("#alarm-row"), listed, (row, alarm) => {
      fill(row, { sensor: sensorOf(alarm), reason: alarm.reason, when: when(alarm, now) });
      setBadge($(".badge", row), alarm.kind, alarm.ending ? "" : "bad");
      row.setAttribute("aria-current", alarm.id === opened?.id);
      $(".about", row).onclick = () => {
        this.#openAlarm(alarm.id);
        if (!alarm.ending) choice.make({ stream: alarm.stream });
      };
      $(".acknowledge", row).hidden = alarm.is_acknowledged || ["became normal", "dropped"].includes(alarm.ending);
      // Rows are reused, and an alarm may begin between the press and the click.
      $(".acknowledge", row).onpointerdown = () => (row.pressed = alarm);
      $(".acknowledge", row).onclick = ({ detail }) => this.#acknowledge((detail && row.pressed) || alarm);
    });
    $("#alarm-chart").hidden = !opened;
    if (opened) this.#draw(opened);
  }

  #draw(alarm) {
    const { excerpts, first, last, unit } = alarm, [start, latest] = excerpts;
    setText($("#alarm-title"), `Readings of “${sensorOf(alarm)}”${alarm.stream === "default" ? "" : ` on “${alarm.stream}”`}`);
    $("#alarm-plot").hidden = !start;
    if (!start) return setText($("#alarm-caption"), "Those from that time are no longer kept.");
    const end = start.first + start.readings.length, skipped = Math.max((latest?.first ?? end) - end - GAP_STEPS, 0);
    const readings = [...start.readings, ...Array((latest?.first ?? end) - end - skipped).fill(null), ...(latest?.readings ?? [])];
    const places = readings.map((_, k) => start.first + k - first);
    this.#cut = { at: end - first + GAP_STEPS / 2, skipped };
    const gap = skipped ? ` At the grey line, ${counted(skipped + GAP_STEPS, "step")} are left out.` : "";
    setText($("#alarm-caption"), `In steps from the alarm's start. The alarm's stretch is red.${gap}`);
    const signed = (step) => (step === 0 ? "alarm" : `${step < 0 ? "−" : "+"}${count(Math.abs(step))}`);
    const label = (place) => signed(place > this.#cut.at ? place + this.#cut.skipped : place);
    const notes = {
      shaded: [{ run: [-0.5, last == null ? places.at(-1) : last - first + 0.5], tone: "bad" }],
      rules: skipped ? [{ at: this.#cut.at, tone: "quiet" }] : [],
    };
    this.#chart.for([{ tone: "text", width: 1.25 }], { unit, label }).show([places, readings], [places[0], Math.max(places.at(-1), places[0] + 1)], notes);
  }

  async #acknowledge(alarm) {
    const meaning = "Readings like these will not raise an alarm again. If the fault is still to be mended, leave the alarm on.";
    if (!confirm(`Accept what “${sensorOf(alarm)}” did as normal? ${meaning}`)) return;
    await send("POST", `${pathOf(this.#horde)}/alarms/acknowledge`, { id: alarm.id }).catch(({ message }) => alert(`It was not acknowledged: ${message}`));
    this.#refresh();
  }
}

// A horde's alarms: those that are on, the latest that have ended, and the readings with which one began.

import { ChangingChart } from "./charts.js";
import { choice } from "./choice.js";
import { ago, count, counted } from "./numbers.js";
import { $, fill, repeat, setBadge, setNote, setText } from "./page.js";
import { get, pathOf, poll, send } from "./server.js";

const REFRESH_MS = 500;
const sensorOf = ({ signal, index }) => (index == null ? signal : `${signal}[${index}]`);

function status({ total, on, is_watched: isWatched }, stream) {
  if (total) return [`${counted(total, "alarm")}`, "bad", total > on.length ? `The newest ${on.length} are shown.` : ""];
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
  #page = null;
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
    if (horde !== this.#horde) [this.#opened, this.#page, $("#alarms").hidden] = [null, null, true];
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
    const listed = showsPast ? [...on, ...ended] : on, isNew = on[0]?.id > (this.#page?.on[0]?.id ?? 0);
    this.#page = page;
    if (this.#opened != null && (isNew || !listed.some(({ id }) => id === this.#opened))) return this.#openAlarm(null);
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
    const { chart, first, last, unit } = alarm, readings = chart?.readings ?? [];
    const places = readings.map((_, k) => chart.first + k - first);
    $("#alarm-plot").hidden = !readings.length;
    const about = `“${sensorOf(alarm)}”${alarm.stream === "default" ? "" : ` of “${alarm.stream}”`}`;
    const caption = !readings.length
      ? `The readings of ${about} from that time are no longer kept.`
      : `${places[0] > 0 ? "The latest readings" : "The readings"} of ${about}, in steps from the alarm's start. The red stretch is the alarm.`;
    setText($("#alarm-caption"), caption);
    if (!readings.length) return;
    const label = (place) => (place === 0 ? "alarm" : `${place < 0 ? "−" : "+"}${count(Math.abs(place))}`);
    const shaded = [{ run: [-0.5, last == null ? places.at(-1) : last - first + 0.5], tone: "bad" }];
    this.#chart.for([{ tone: "text", width: 1.25 }], { unit, label }).show([places, readings], [places[0], Math.max(places.at(-1), places[0] + 1)], { shaded });
  }

  async #acknowledge(alarm) {
    const meaning = "The same will then raise no alarm. If the fault is still to be mended, leave the alarm on.";
    if (!confirm(`Accept what “${sensorOf(alarm)}” did as normal? ${meaning}`)) return;
    await send("POST", `${pathOf(this.#horde)}/alarms/acknowledge`, { id: alarm.id }).catch(({ message }) => alert(`It was not acknowledged: ${message}`));
    this.#refresh();
  }
}

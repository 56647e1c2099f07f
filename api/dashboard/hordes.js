// The hordes: the list to choose from, and their cards.

import { age, bytes, count, counted, duration, figure } from "./numbers.js";
import { $, fill, repeat, setBadge, setNote, setPicker } from "./page.js";

const RATE_SECONDS = 4;
let earlier = [];

function health(horde, now) {
  if (horde.status === "unavailable") return ["unavailable", "bad"];
  if (horde.detail) return ["store failing", "bad"];
  if (horde.set_aside) return [`${count(horde.set_aside)} set aside`, "bad"];
  if (horde.alarms) return [counted(horde.alarms, "alarm"), "bad"];
  if (horde.diverged) return [`${count(horde.diverged)} diverged`, "bad"];
  if (horde.status === "paused") return ["paused", "warn"];
  if (horde.updated_at == null) return ["no data yet"];
  if (now - horde.updated_at > horde.silent_after) return [`silent for ${age(now - horde.updated_at)}`, "warn"];
  return ["learning", "good"];
}

function figures(horde, now, then) {
  if (horde.status === "unavailable") return { size: "", rate: "–", step: "–", streams: "–", memory: "–", checkpoint: "–" };
  const before = then?.hordes.get(horde.name);
  const steps = horde.timed_steps - before?.timed_steps;
  const rate = steps >= 0 ? steps / (now - then.now) : NaN;
  const recent = (horde.timed_seconds - before?.timed_seconds) / steps;
  return {
    size: `${counted(horde.gvfs, "GVF")} · ${counted(horde.steps, "step")}`,
    rate: rate >= 10 ? count(rate) : figure(rate),
    step: duration(steps > 0 ? recent : horde.timed_seconds / horde.timed_steps),
    streams: count(horde.streams),
    memory: bytes(horde.bytes),
    checkpoint: horde.checkpoint_at == null ? "none yet" : age(now - horde.checkpoint_at),
  };
}

export function showHordes({ now, hordes }, chosen, choose) {
  earlier = earlier.filter((then) => now - then.now <= RATE_SECONDS);
  repeat($("#hordes"), $("#horde-card"), hordes, (card, horde) => {
    fill(card, { name: horde.name, ...figures(horde, now, earlier[0]) });
    setBadge($(".badge", card), ...health(horde, now));
    card.setAttribute("aria-current", horde.name === chosen);
    card.onclick = () => choose(horde.name);
  });
  const shown = hordes.find(({ name }) => name === chosen), options = hordes.map(({ name }) => [name, name]);
  setPicker($("#horde"), shown ? options : [[chosen, `${chosen} (gone)`], ...options], chosen);
  // Alarms have a place of their own, just below, and what has diverged has a button.
  setBadge($("#health"), ...(shown ? health({ ...shown, alarms: 0, diverged: 0 }, now) : ["gone", "bad"]));
  setNote($("#diverged"), shown?.diverged ? `${count(shown.diverged)} diverged` : null);
  $("#horde").onchange = ({ target }) => choose(target.value);
  earlier.push({ now, hordes: new Map(hordes.map((horde) => [horde.name, horde])) });
}

export function hordeNote(name, horde) {
  if (!horde) return `The horde “${name}” has been deleted, or never existed. Choose another.`;
  if (horde.status === "unavailable") return horde.detail;
  if (horde.detail) return `The store cannot be written, so nothing is being learned: ${horde.detail}`;
  if (horde.set_aside) {
    const changes = counted(horde.set_aside, "acknowledged change");
    return `Recovery could not apply ${changes}, and went on. Nothing is discarded: the server's log has the error, and the manual's page on durability has the cure.`;
  }
  if (horde.status === "paused") return "Learning is paused. Answers go on, from what was learned before.";
  return null;
}

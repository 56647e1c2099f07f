// The cards of the hordes.

import { $, age, bytes, count, counted, duration, figure, fill, repeat, setBadge } from "./page.js";

const SILENT_SECONDS = 10;
const RATE_SECONDS = 4;
let earlier = [];

function health(horde, now) {
  if (horde.status === "unavailable") return ["unavailable", "bad"];
  if (horde.detail) return ["store failing", "bad"];
  if (horde.diverged) return [`${count(horde.diverged)} diverged`, "bad"];
  if (horde.status === "paused") return ["paused", "warn"];
  if (horde.updated_at == null) return ["no data yet"];
  if (now - horde.updated_at > SILENT_SECONDS) return [`silent for ${age(now - horde.updated_at)}`, "warn"];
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
  earlier.push({ now, hordes: new Map(hordes.map((horde) => [horde.name, horde])) });
}

export function hordeNote(horde) {
  if (horde.status === "unavailable") return horde.detail;
  if (horde.detail) return `The store cannot be written, so nothing is being learned: ${horde.detail}`;
  if (horde.status === "paused") return "Learning is paused. The charts go on when it resumes.";
  return null;
}

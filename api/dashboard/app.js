// The page as a whole: which horde is on show, whether the server answers, and the theme.

import { Alarms } from "./alarms.js";
import { openAsking } from "./asking.js";
import { choice } from "./choice.js";
import { showDemo } from "./demo.js";
import { Detail } from "./detail.js";
import { hordeNote, showHordes } from "./hordes.js";
import { $, setBadge, setNote, setText } from "./page.js";
import { Plan } from "./plan.js";
import { Policies } from "./policies.js";
import { Refusal, failures, get, poll, token } from "./server.js";
import { SigningIn } from "./signing-in.js";
import { Streams } from "./streams.js";
import { Table } from "./table.js";

const REFRESH_MS = 1000;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** The overview's entry for the horde on show, and that horde's name and stream once they are known. */
let chosen = null, opened = [null, null];
const table = new Table();
const detail = new Detail((answers) => table.agreeWith(answers));
const alarms = new Alarms();
const plan = new Plan();
const policies = new Policies();
const streams = new Streams((...both) => openParts((opened = both)));
const signingIn = new SigningIn(() => refresh());

function openParts([horde, stream]) {
  const onlyIf = (condition) => (condition ? horde : null), hasPanels = !$("#panels").hidden;
  for (const part of [table, detail]) part.open(onlyIf(hasPanels), stream);
  // Alarms are of all the streams, so they do not wait for the list of those.
  alarms.open(chosen?.alarms == null ? null : chosen.name, stream ?? "default");
  plan.open(onlyIf(chosen?.has_model), stream, !chosen?.gvfs);
}

function showOnly(selector) {
  for (const view of ["main", "#empty", "#sign-in"]) $(view).hidden = view !== selector;
  $("#choices").hidden = selector !== "main";
}

function showOverview(overview) {
  const { hordes, read_only: isReadOnly } = overview;
  if (choice.horde == null && hordes.length) choice.keep({ horde: hordes[0].name });
  chosen = hordes.find(({ name }) => name === choice.horde);
  showOnly(signingIn.isUnlocking ? "#sign-in" : hordes.length ? "main" : "#empty");
  document.body.classList.toggle("read-only", isReadOnly);
  $("#unlock").hidden = !isReadOnly;
  $("#token-hint").hidden = !token.get();
  setText($("#empty h2"), choice.horde == null ? "No hordes yet" : `The horde “${choice.horde}” is gone, and there is no other`);
  showHordes(overview, choice.horde, (horde) => choice.make({ horde, gvf: null, stream: null }));
  setNote($("#horde-note"), hordeNote(choice.horde, chosen));
  setNote($("#description"), chosen?.description);
  showDemo(choice.horde, chosen?.demo_faults, refresh);
  policies.open(chosen?.searched ? chosen.name : null);
  const isAvailable = Boolean(chosen) && chosen.status !== "unavailable";
  $("#panels").hidden = !isAvailable || (chosen.searched > 0 && !chosen.gvfs);
  streams.open(isAvailable ? chosen.name : null);
  openParts(opened);
}

/** The overview has answered, but another route may not have. */
function showFailures() {
  setBadge($("#connection"), ...(failures.size ? ["partly connected", "warn"] : ["connected", "good"]));
  const sentences = [...failures].map(([name, message]) => `${name} could not be read: ${message}.`);
  return failures.size ? `${sentences.join(" ")} What is grey is out of date. Trying again.` : null;
}

function showRefusal({ status, message }) {
  if (status === 401) {
    setBadge($("#connection"), "locked", "warn");
    showOnly("#sign-in");
    if (token.get()) setNote($("#refused"), "The server refused the token that this tab had kept.");
    token.set("");
    chosen = null;
    streams.open(null);
    policies.open(null);
    return null;
  }
  setBadge($("#connection"), status === 503 ? "not ready" : "disconnected", "bad");
  return `No live data: ${message}. What is shown is out of date. Trying again every second.`;
}

const refresh = poll(REFRESH_MS, async (isWanted) => {
  const answer = await get("dashboard/hordes").catch((refusal) => refusal);
  if (!isWanted()) return;
  const isRefused = answer instanceof Refusal;
  if (!isRefused) showOverview(answer);
  setNote($("#trouble"), isRefused ? showRefusal(answer) : showFailures());
  $("main").classList.toggle("stale", isRefused);
});

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("gvf-theme") ?? (prefersDark.matches ? "dark" : "light");
  detail.repaint();
  policies.repaint();
}

$("#theme").onclick = () => {
  const wantsDark = document.documentElement.dataset.theme !== "dark";
  if (wantsDark === prefersDark.matches) localStorage.removeItem("gvf-theme");
  else localStorage.setItem("gvf-theme", wantsDark ? "dark" : "light");
  applyTheme();
};
$("#diverged").onclick = () => {
  choice.make({ gvf: chosen.first_diverged });
  table.showWorstFirst();
};
$("#ask").onclick = () => openAsking(choice.horde);
prefersDark.onchange = applyTheme;
choice.onChange(refresh);
applyTheme();

const address = new URL(".", location).href.slice(0, -1);
setText($("#demo-command"), `gvf demo --url ${address}`);
setText(
  $("#snippet"),
  `import gvf

horde = gvf.connect("${address}").horde("robot", {
    "signals": {"front": {"range": [0, 5], "unit": "m"}},
    "gvfs": [{"name": "front_soon", "ask": {"value": "front", "in": 10}}],
})
predictions = horde.step({"front": 2.0})  # at every tick`,
);

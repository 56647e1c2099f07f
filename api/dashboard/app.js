// The page as a whole: which horde is on show, whether the server answers, and the theme.

import { openAsking } from "./asking.js";
import { choice } from "./choice.js";
import { Detail } from "./detail.js";
import { hordeNote, showHordes } from "./hordes.js";
import { $, setBadge, setNote, setText } from "./page.js";
import { Policies } from "./policies.js";
import { Refusal, get, poll, token } from "./server.js";
import { Streams } from "./streams.js";
import { Table } from "./table.js";

const REFRESH_MS = 1000;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const table = new Table();
const detail = new Detail();
const policies = new Policies();
const streams = new Streams((horde, stream) => [table, detail].forEach((part) => part.open(horde, stream)));
let isUnlocking = false;

function showOnly(selector) {
  for (const view of ["main", "#empty", "#sign-in"]) $(view).hidden = view !== selector;
  $("#choices").hidden = selector !== "main";
}

function showOverview(overview) {
  const { hordes, read_only: isReadOnly } = overview;
  setBadge($("#connection"), "connected", "good");
  if (choice.horde == null && hordes.length) choice.keep({ horde: hordes[0].name });
  const chosen = hordes.find(({ name }) => name === choice.horde);
  showOnly(isUnlocking ? "#sign-in" : hordes.length ? "main" : "#empty");
  document.body.classList.toggle("read-only", isReadOnly);
  $("#unlock").hidden = !isReadOnly;
  $("#token-hint").hidden = !token.get();
  setText($("#empty h2"), choice.horde == null ? "No hordes yet" : `The horde “${choice.horde}” is gone, and there is no other`);
  showHordes(overview, choice.horde, (horde) => choice.make({ horde, gvf: null, stream: null }));
  setNote($("#horde-note"), hordeNote(choice.horde, chosen));
  setNote($("#description"), chosen?.description);
  policies.open(chosen?.searched ? chosen.name : null);
  $("#panels").hidden = !chosen || chosen.status === "unavailable" || (chosen.searched > 0 && !chosen.gvfs);
  streams.open($("#panels").hidden ? null : chosen.name);
}

function showRefusal({ status, message }) {
  if (status === 401) {
    setBadge($("#connection"), "locked", "warn");
    showOnly("#sign-in");
    $("#refused").hidden = !token.get();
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
  const trouble = answer instanceof Refusal ? showRefusal(answer) : showOverview(answer);
  setNote($("#trouble"), trouble);
  $("main").classList.toggle("stale", Boolean(trouble));
});

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("gvf-theme") ?? (prefersDark.matches ? "dark" : "light");
  detail.repaint();
  policies.repaint();
}

/** Asks for the full token in place of the read-only one. */
function unlock(isWanted) {
  isUnlocking = isWanted;
  $("#stay").hidden = !isWanted;
  $("#refused").hidden = true;
  refresh();
}

$("#theme").onclick = () => {
  const wantsDark = document.documentElement.dataset.theme !== "dark";
  if (wantsDark === prefersDark.matches) localStorage.removeItem("gvf-theme");
  else localStorage.setItem("gvf-theme", wantsDark ? "dark" : "light");
  applyTheme();
};
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set($("#token").value.trim());
  $("#token").value = "";
  unlock(false);
};
$("#unlock").onclick = () => unlock(true);
$("#stay").onclick = () => unlock(false);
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

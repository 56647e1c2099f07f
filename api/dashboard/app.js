// The page as a whole: what is chosen, whether the server answers, and the theme.

import { Detail } from "./detail.js";
import { hordeNote, showHordes } from "./hordes.js";
import { $, setBadge, setNote, setText } from "./page.js";
import { Policies } from "./policies.js";
import { Refusal, get, poll, token } from "./server.js";
import { Table } from "./table.js";

const REFRESH_MS = 1000;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// The choice is in the address, so that it can be bookmarked and sent.
const choose = (choice) => (location.hash = new URLSearchParams(choice));
let horde = null;

const table = new Table((gvf) => {
  choose({ horde, gvf });
  $("#detail").scrollIntoView({ behavior: "smooth", block: "nearest" });
});
const detail = new Detail((gvf) => table.mark(gvf));
const policies = new Policies();

function showOnly(selector) {
  for (const view of ["main", "#empty", "#sign-in"]) $(view).hidden = view !== selector;
}

function open(name, gvf = null, streams = []) {
  table.open(name);
  detail.open(name, gvf, streams);
}

function showOverview(overview) {
  setBadge($("#connection"), "live", "good");
  showOnly(overview.hordes.length ? "main" : "#empty");
  $("#token-hint").hidden = !token.get();
  const choice = new URLSearchParams(location.hash.slice(1));
  const named = overview.hordes.find(({ name }) => name === choice.get("horde"));
  const chosen = named ?? overview.hordes.find(({ name }) => name === horde) ?? overview.hordes[0];
  horde = chosen?.name ?? null;
  showHordes(overview, horde, (name) => choose({ horde: name }));
  setNote($("#horde-note"), chosen && hordeNote(chosen));
  policies.open(chosen?.searched ? horde : null);
  $("#panels").hidden = !chosen || chosen.status === "unavailable" || (chosen.searched > 0 && !chosen.gvfs);
  if ($("#panels").hidden) open(null);
  else open(horde, named ? choice.get("gvf") : null, chosen.latest_streams);
}

function showRefusal({ status, message }) {
  if (status === 401) {
    setBadge($("#connection"), "locked", "warn");
    showOnly("#sign-in");
    $("#refused").hidden = !token.get();
    open(null);
    policies.open(null);
    return null;
  }
  setBadge($("#connection"), status === 503 ? "not ready" : "disconnected", "bad");
  return `No live data: ${message}. Trying again every second.`;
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
  refresh();
};
prefersDark.onchange = applyTheme;
addEventListener("hashchange", refresh);
applyTheme();

const address = new URL(".", location).href.slice(0, -1);
setText($("#demo-command"), `gvf demo --url ${address}`);
setText(
  $("#snippet"),
  `import gvf

horde = gvf.connect("${address}").horde("robot", {
    "signals": {"front": {"range": [0, 5]}},
    "gvfs": [{"name": "front_soon", "cumulant": "front", "gamma": 0.9}],
})
predictions = horde.step({"front": 2.0})  # at every tick`,
);

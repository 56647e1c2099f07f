// The form that asks a new question. It sends a spec, as any client would.

import { choice } from "./choice.js";
import { $, repeat, setSentence, setText } from "./page.js";
import { get, pathOf, send, withQuery } from "./server.js";

const MOST_OFFERED = 200;
const NAME_TAKEN = "Another question has that name. Give this one a name of its own.";
const FORMS = {
  value: { subject: "Signal", key: "in", span: "In" },
  average: { subject: "Signal", key: "over", span: "Over about the next" },
  chance: { subject: "Event", key: "within", span: "Within" },
  time_until: { subject: "Event" },
};
const dialog = $("#asking"), form = $("form", dialog), fields = form.elements;
let horde = null, spec = null, whatIfs = [];
/** The request that is under way, until the form is closed. */
let awaited = null;
/** Settles once the last request has ended, and been taken back if it was cancelled. */
let finished = Promise.resolve();

/** Going on as usual, each named policy, and always taking an action where no policy says that already. */
function whatIfsOf({ policies = {}, actions }) {
  const named = Object.keys(policies).map((policy) => ({ policy, label: `the policy “${policy}” is followed` }));
  const isCovered = (action) => Object.values(policies).some((policy) => policy.probs?.[action] === 1 || policy.action === action);
  const fixed = (Array.isArray(actions) ? actions : []).slice(0, MOST_OFFERED).filter((action) => !isCovered(action)).map((action) => ({
    policy: `always ${action}`,
    label: `the action is always “${action}”`,
    definition: { kind: "discrete", probs: { [action]: 1 } },
  }));
  return [{ label: "things go on as usual" }, ...named, ...fixed.filter(({ policy }) => !Object.hasOwn(policies, policy))];
}

/** A comma parts them only before a space, so that 1,000 and 1,5 are refused and never read as two. */
const spans = () => (FORMS[fields.form.value].key ? fields.span.value.trim().split(/\s*,\s+/) : [null]);

function suggestedName(span) {
  const subject = fields.subject.value.trim(), { key } = FORMS[fields.form.value];
  const lead = { value: "", average: "average ", chance: "chance of ", time_until: "time until " }[fields.form.value];
  return subject && `${lead}${subject}${key ? ` ${key} ${span}` : ""}`.trim();
}

function adapt() {
  const { subject, key, span } = FORMS[fields.form.value], example = Object.keys(spec.signals).find((name) => name !== spec.time) ?? "x";
  setText($("#subject-label"), subject);
  setText($("#span-label"), `${span} (${spec.time == null ? "steps" : "steps, or a time such as 2s or 10m"})`);
  fields.subject.placeholder = subject === "Event" ? `such as ${example} > 1` : `such as ${example}`;
  fields.span.placeholder = key === "in" ? "such as 10, or 1, 5, 10 for a curve" : "such as 10";
  $("#span").hidden = fields.span.disabled = !key;
  fields.title.placeholder = suggestedName(spans()[0]);
}

/** A GVF for each horizon and ticked case, with `exists` and that one's name where the horde asks the same already. */
async function wanted() {
  const { key } = FORMS[fields.form.value], title = fields.title.value.trim(), horizons = spans();
  const ticked = whatIfs.filter((_, k) => $("#what-ifs div").children[k].control.checked);
  if (!ticked.length) throw new Error("Tick at least one case.");
  if (horizons.length > MOST_OFFERED) throw new Error(`Give at most ${MOST_OFFERED} horizons.`);
  const questions = horizons.map((span) => ({
    ask: { [fields.form.value]: fields.subject.value.trim(), ...(key && { [key]: span }) },
    name: title && horizons.length > 1 ? `${title} ${key} ${span}` : title || suggestedName(span),
  }));
  const gvfs = [], seen = new Set();
  for (const { ask, name } of questions) {
    const { gvfs: asked, horizon } = await send("POST", withQuery("dashboard/asked", { horde }), ask);
    if (seen.has(horizon)) continue;
    seen.add(horizon);
    for (const { policy = null, definition } of ticked) {
      const known = asked.find((gvf) => gvf.policy === policy), own = policy == null ? name : `${name} if ${policy}`;
      // The server would take it for that GVF, whose policy a merge keeps, and Cancel would then remove that one.
      if (!known && asked.some((gvf) => gvf.name === own)) throw new Error(NAME_TAKEN);
      gvfs.push({ name: known?.name ?? own, ask, policy, definition, exists: Boolean(known) });
    }
  }
  return gvfs;
}

async function ask(isAwaited) {
  const path = pathOf(horde), gvfs = await wanted(), added = gvfs.filter(({ exists }) => !exists);
  if (isAwaited() && added.length) {
    await send("PUT", path, {
      gvfs: added.map(({ name, ask, policy }) => ({ name, ask, ...(policy != null && { policy }) })),
      policies: Object.fromEntries(added.flatMap(({ policy, definition }) => (definition ? [[policy, definition]] : []))),
    });
    // The server may have been compiling for a minute, and cannot be called back. So a cancelled question is removed.
    for (const { name } of isAwaited() ? [] : added) await send("DELETE", `${path}/gvfs/${encodeURIComponent(name)}`);
  }
  return gvfs[0].name;
}

/** The server names the field of a spec, such as gvfs['a'].ask.in, and the form has its own labels for those. */
function explained({ status, message }) {
  if (status === 409) return NAME_TAKEN;
  const [, field, reason] = message.match(/^((?:gvfs\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+)\]|\w+)(?:\.\w+)*): (.*)$/s) ?? [];
  if (!field) return message;
  const { subject, key, span } = FORMS[fields.form.value];
  const label = { [fields.form.value]: subject, [key]: span, name: "Name" }[field.match(/\w*$/)[0]];
  return label ? `${label}: ${reason}` : reason.replace(/^./, (letter) => letter.toUpperCase());
}

function setAwaited(request) {
  awaited = request;
  $(".primary", form).disabled = request != null;
  $("#ask-wait").hidden = request == null;
}

export async function openAsking(name) {
  try {
    [horde, { spec }] = [name, await get(pathOf(name))];
  } catch ({ message }) {
    return alert(`The horde could not be read: ${message}`);
  }
  form.reset();
  whatIfs = whatIfsOf(spec);
  repeat($("#what-ifs div"), $("#what-if"), whatIfs, (label, whatIf) => {
    setText($("span", label), whatIf.label);
    label.control.checked = whatIf.policy == null;
  });
  $("#what-ifs").hidden = whatIfs.length < 2;
  const signals = Object.entries({ ...spec.signals, ...spec.derived }).filter(([, { indices }]) => !indices);
  $("#signals").replaceChildren(...signals.slice(0, MOST_OFFERED).map(([signal, { size }]) => new Option(size ? `${signal}[0]` : signal)));
  setSentence($("#ask-refused"), null);
  adapt();
  dialog.showModal();
}

form.oninput = adapt;
$("#ask-cancel").onclick = () => dialog.close();
dialog.onclose = () => setAwaited(null);
form.onsubmit = async (event) => {
  event.preventDefault();
  const isAwaited = () => dialog.open && awaited === event;
  setAwaited(event);
  setSentence($("#ask-refused"), null);
  try {
    const asked = finished.then(() => ask(isAwaited));
    finished = asked.catch(() => {});
    const gvf = await asked;
    if (!isAwaited()) return;
    dialog.close();
    choice.make({ gvf });
    scrollTo({ top: 0 });
  } catch (refusal) {
    if (!isAwaited()) return;
    setAwaited(null);
    setSentence($("#ask-refused"), explained(refusal));
  }
};

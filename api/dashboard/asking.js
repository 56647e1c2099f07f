// The form that asks a new question. It sends a spec, as any client would.

import { choice } from "./choice.js";
import { $, repeat, setSentence, setText } from "./page.js";
import { get, pathOf, send } from "./server.js";

const MOST_OFFERED = 200;
const FORMS = {
  value: { subject: "Signal", key: "in", span: "In" },
  average: { subject: "Signal", key: "over", span: "Over about the next" },
  chance: { subject: "Event", key: "within", span: "Within" },
  time_until: { subject: "Event" },
};
const dialog = $("#asking"), form = $("form", dialog), fields = form.elements;
let horde = null, spec = null, whatIfs = [];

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

function suggestedName() {
  const subject = fields.subject.value.trim(), { key } = FORMS[fields.form.value], span = fields.span.value.trim();
  const lead = { value: "", average: "average ", chance: "chance of ", time_until: "time until " }[fields.form.value];
  return subject && `${lead}${subject}${key ? ` ${key} ${span}` : ""}`.trim();
}

function adapt() {
  const { subject, key, span } = FORMS[fields.form.value], [example] = Object.keys(spec.signals);
  setText($("#subject-label"), subject);
  setText($("#span-label"), `${span} (${spec.time == null ? "steps" : "steps, or a time such as 2s or 10m"})`);
  fields.subject.placeholder = subject === "Event" ? `such as ${example} > 1` : `such as ${example}`;
  $("#span").hidden = fields.span.disabled = !key;
  fields.title.placeholder = suggestedName();
}

function request() {
  const { key } = FORMS[fields.form.value], title = fields.title.value.trim() || suggestedName();
  const ask = { [fields.form.value]: fields.subject.value.trim(), ...(key && { [key]: fields.span.value.trim() }) };
  const ticked = whatIfs.filter((_, k) => $("#what-ifs div").children[k].control.checked);
  if (!ticked.length) throw new Error("Tick at least one case.");
  const gvfs = ticked.map(({ policy }) => (policy == null ? { name: title, ask } : { name: `${title} if ${policy}`, ask, policy }));
  const policies = ticked.flatMap(({ policy, definition }) => (definition ? [[policy, definition]] : []));
  return { gvfs, policies: Object.fromEntries(policies) };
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
form.onsubmit = async (event) => {
  event.preventDefault();
  const button = $(".primary", form);
  button.disabled = true;
  try {
    const change = request();
    await send("PUT", pathOf(horde), change);
    dialog.close();
    choice.make({ gvf: change.gvfs[0].name });
    scrollTo({ top: 0 });
  } catch ({ status, message }) {
    setSentence($("#ask-refused"), status === 409 ? "Another question has that name. Give this one a name of its own." : message);
  } finally {
    button.disabled = false;
  }
};

// Asking the server.

const READ_MS = 8000;
const WRITE_MS = 180000; // A horde's first GVF of some kind may have to be compiled.

export class Refusal extends Error {
  /** `status` is 0 where no answer came. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("gvf-token"),
  set: (text) => sessionStorage.setItem("gvf-token", text),
};

/** A list in the query repeats its key. */
export function withQuery(path, query) {
  const given = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each]));
  return `${path}?${new URLSearchParams(given)}`;
}

export const get = (path, query = {}) => send("GET", withQuery(path, query));

export const pathOf = (horde, gvf) =>
  `v1/hordes/${encodeURIComponent(horde)}${gvf == null ? "" : `/gvfs/${encodeURIComponent(gvf)}`}`;

export async function send(method, path, content, secret = token.get()) {
  const onlyReads = method === "GET" || /^dashboard\/(plan|asked)\?/.test(path);
  if (secret && !/^[!-~]+$/.test(secret)) throw new Refusal(401, "no token has such characters");
  let response, body;
  try {
    response = await fetch(path, {
      method,
      headers: { ...(secret && { Authorization: `Bearer ${secret}` }), ...(content && { "Content-Type": "application/json" }) },
      body: content && JSON.stringify(content),
      cache: "no-store",
      signal: AbortSignal.timeout(onlyReads ? READ_MS : WRITE_MS),
    });
    body = response.status === 204 ? null : await response.json();
  } catch {
    throw new Refusal(0, "the server does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}

/** The parts of the page whose latest request failed, each with why. */
export const failures = new Map();

/**
 * Runs `work` again and again while the tab is visible, and returns a function that runs it at once.
 * `work` is given a function that tells whether its answer is still wanted. While it fails, its `part` of the page is
 * among the `failures` by `name`, and its `element` is marked stale.
 */
export function poll(milliseconds, work, part = null) {
  let timer, latest = 0;
  function note(refusal) {
    part?.element.classList.toggle("stale", Boolean(refusal));
    if (part && refusal) failures.set(part.name, refusal.message);
    else failures.delete(part?.name);
  }
  async function run() {
    clearTimeout(timer);
    const turn = ++latest;
    try {
      if (document.hidden) return;
      await work(() => turn === latest);
      if (turn === latest) note(null);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (turn === latest) note(error);
    } finally {
      if (turn === latest) timer = setTimeout(run, milliseconds);
    }
  }
  timer = setTimeout(run);
  return run;
}

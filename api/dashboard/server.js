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
export function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each]));
  return send("GET", `${path}?${new URLSearchParams(given)}`);
}

export const pathOf = (horde, gvf) =>
  `v1/hordes/${encodeURIComponent(horde)}${gvf == null ? "" : `/gvfs/${encodeURIComponent(gvf)}`}`;

export async function send(method, path, content) {
  const secret = token.get();
  if (secret && !/^[!-~]+$/.test(secret)) throw new Refusal(401, "no token has such characters");
  let response, body;
  try {
    response = await fetch(path, {
      method,
      headers: { ...(secret && { Authorization: `Bearer ${secret}` }), ...(content && { "Content-Type": "application/json" }) },
      body: content && JSON.stringify(content),
      cache: "no-store",
      signal: AbortSignal.timeout(method === "GET" ? READ_MS : WRITE_MS),
    });
    body = await response.json();
  } catch {
    throw new Refusal(0, "the server does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}

/**
 * Runs `work` again and again while the tab is visible, and returns a function that runs it at once.
 * `work` is given a function that tells whether its answer is still wanted.
 */
export function poll(milliseconds, work) {
  let timer, latest = 0;
  async function run() {
    clearTimeout(timer);
    const turn = ++latest;
    try {
      if (!document.hidden) await work(() => turn === latest);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error; // The overview's own poll reports a lost server.
    } finally {
      if (turn === latest) timer = setTimeout(run, milliseconds);
    }
  }
  timer = setTimeout(run);
  return run;
}

// Asking the server.

const TIMEOUT_MS = 8000;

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

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const secret = token.get();
  if (secret && !/^[!-~]+$/.test(secret)) throw new Refusal(401, "no token has such characters");
  let response, body;
  try {
    response = await fetch(`${path}?${new URLSearchParams(given)}`, {
      headers: secret ? { Authorization: `Bearer ${secret}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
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

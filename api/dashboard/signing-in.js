// Asking for a token. One is kept only once the server has taken it, so that a typo costs nobody theirs.

import { $, setNote } from "./page.js";
import { send, token } from "./server.js";

export class SigningIn {
  /** The reader has the read-only token, and is being asked for the full one. */
  isUnlocking = false;
  #changed;

  constructor(changed) {
    this.#changed = changed;
    $("#unlock").onclick = () => this.#unlock(true);
    $("#stay").onclick = () => this.#unlock(false);
    $("#sign-in").onsubmit = (event) => {
      event.preventDefault();
      this.#try($("#token").value.trim());
    };
  }

  #unlock(isWanted) {
    this.isUnlocking = isWanted;
    $("#stay").hidden = !isWanted;
    $("#token").value = "";
    setNote($("#refused"), null);
    this.#changed();
  }

  async #try(secret) {
    try {
      const { read_only: isReadOnly } = await send("GET", "dashboard/hordes", null, secret);
      if (isReadOnly && this.isUnlocking) return setNote($("#refused"), "That token can only read. Give the full one.");
    } catch ({ status, message }) {
      if (status === 401) return setNote($("#refused"), "The server refused that token.");
      // A server that is still starting has checked the token before it says so.
      if (status !== 503) return setNote($("#refused"), `The token could not be checked: ${message}.`);
    }
    token.set(secret);
    this.#unlock(false);
  }
}

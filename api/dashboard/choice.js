// The horde, GVF and stream on show. They live in the address, so a reload or a bookmark shows the same.

const read = () => new URLSearchParams(location.hash.slice(1));

function address(changes) {
  const entries = Object.entries({ ...Object.fromEntries(read()), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value != null))}`;
}

export const choice = {
  get horde() { return read().get("horde"); },
  get gvf() { return read().get("gvf"); },
  get stream() { return read().get("stream"); },
  /** The reader's choice, which Back undoes. */
  make: (changes) => (location.hash = address(changes)),
  /** What the page chose for itself, so that it never moves on to another unasked. */
  keep: (changes) => history.replaceState(null, "", address(changes)),
  onChange: (listener) => addEventListener("hashchange", listener),
};

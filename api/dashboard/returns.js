// The return that really followed each step: G = cumulant′ + γ′G′.

// A return is shown once no more than this share of it lies in the future. The last prediction stands in for that.
const MOST_UNSEEN = 0.02;

/** Null where too much of a return is unseen: at the newest steps, before a break, or before an action outside the policy. */
export function returnsOf(steps) {
  const returns = new Array(steps.length);
  let value = 0, unseen = 1;
  for (let k = steps.length - 1; k >= 0; k--) {
    const next = steps[k + 1];
    if (next?.joined && next.fits) {
      value = next.cumulant + next.gamma * value;
      unseen *= next.gamma;
    } else {
      value = steps[k].value ?? 0;
      unseen = 1;
    }
    returns[k] = unseen <= MOST_UNSEEN ? value : null;
  }
  return returns;
}

const SLACK = 1e-6;

/** What a `value` or a `chance` question turned out to be, once its horizon had passed or its episode had ended. */
export function outcomesOf(steps, isChance) {
  const outcomes = new Array(steps.length).fill(null);
  const clock = [];
  let open = 0, lastEvent = -1; // The oldest step whose horizon has not passed.
  steps.forEach((step, now) => {
    clock.push((clock.at(-1) ?? 0) + step.progress);
    if (!step.joined || !step.fits) open = now;
    for (; open < now; open++) {
      const passed = clock[now] - clock[open];
      if (passed < 1 - SLACK && step.gamma !== 0) break;
      const then = passed > 1 + step.grace + SLACK ? step.level : step.cumulant;
      outcomes[open] = isChance ? Number(lastEvent > open || then !== 0) : then;
    }
    if (step.cumulant) lastEvent = now;
  });
  return outcomes;
}

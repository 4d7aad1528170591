// `Promise.race` and `Promise.any` cancel the event tasks and the gates that they leave pending.

import { marks, placeOf, setPlace } from './marks.js';
import { pending, want, wantOnceAwaited } from './steps.js';

const { then } = Promise.prototype;

/** @param {Promise<unknown>} runner */
function enter(runner) {
  let settled = false;
  const waiting = () => {
    const step = settled ? undefined : pending.get(placeOf(runner));
    return step?.kind === 'event' || step?.kind === 'breakpoint' ? step : undefined;
  };
  // A promise made after the last step stands for none.
  if (placeOf(runner) === marks.nextPlace) setPlace(runner, -1);
  const entered = waiting();
  if (entered) {
    entered.races += 1;
    want(entered, true);
  }
  const note = () => void (settled = true);
  then.call(runner, note, note);
  return {
    // Not the runner itself, whose `then` may be ours: a late call of it would undo the cancelling.
    promise: new Promise((resolve, reject) => then.call(runner, resolve, reject)),
    leave() {
      if (entered) entered.races -= 1;
      const step = waiting();
      if (!step || step.races > 0) return;
      want(step, false);
      wantOnceAwaited(runner, step);
    },
  };
}

export function installRaces() {
  for (const name of /** @type {const} */ (['race', 'any'])) {
    const native = /** @type {(promises: Promise<unknown>[]) => Promise<unknown>} */ (Promise[name].bind(Promise));
    const race = (/** @type {Iterable<unknown>} */ runners) => {
      const entries = Array.from(runners, (runner) => enter(asPromise(runner)));
      return native(entries.map(({ promise }) => promise)).finally(() => entries.forEach(({ leave }) => leave()));
    };
    Object.defineProperty(Promise, name, { value: race });
  }
}

/** @param {unknown} value */
function asPromise(value) {
  if (value instanceof Promise) return value;
  const promise = Promise.resolve(value);
  setPlace(promise, -1);
  return promise;
}

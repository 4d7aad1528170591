// What the engine calls.

import { makeContext } from './context.js';
import { complete, fail } from './life.js';
import { installRaces } from './race.js';
import { installDate } from './shims/date.js';
import { installGlobals } from './shims/globals.js';
import { installLocale } from './shims/locale.js';
import { installRandom } from './shims/random.js';
import { run } from './state.js';
import { settle } from './steps.js';

export { idle } from './life.js';
export { marks } from './marks.js';

/**
 * Loads the process file and calls it.
 * @param {string} settings As JSON.
 * @param {string} inputs As JSON.
 * @param {import('./state.js').Native} native
 */
export function start(settings, inputs, native) {
  run.settings = JSON.parse(settings);
  run.native = native;
  run.now = run.settings.startedAt;
  installDate();
  installRandom();
  installLocale();
  installGlobals();
  installRaces();
  call(JSON.parse(inputs) ?? {})
    .then(complete)
    .catch(fail);
}

/** @param {unknown} inputs */
async function call(inputs) {
  const module = await import(`/${run.settings.entry}`);
  const found = [module.process, module.default, module.default?.process].find((it) => typeof it === 'function');
  if (!found) throw new Error('it exports no process; write `export async function process(inputs, ctx) {…}`');
  return found(inputs, makeContext());
}

/**
 * Gives a step its outcome.
 * @param {number} place
 * @param {number} at
 * @param {boolean} ok
 * @param {string} text The result as JSON, or the error's message.
 */
export function give(place, at, ok, text) {
  run.now = at;
  settle(place, ok, text);
}

/**
 * Uses up that many of the jumps between two of QuickJS's checks for an interruption.
 * @param {number} ticks
 */
export function spin(ticks) {
  let left = ticks;
  do left -= 1;
  while (left > 0);
}

/** Hands over the signals since the last call. */
export function flush() {
  return run.signals.splice(0);
}

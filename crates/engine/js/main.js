// What the engine calls.

import { makeContext } from './context.js';
import { complete, fail, unhandled } from './life.js';
import { installRaces } from './race.js';
import { installDate } from './shims/date.js';
import { installGlobals } from './shims/globals.js';
import { installLocale } from './shims/locale.js';
import { installRandom } from './shims/random.js';
import { run } from './state.js';
import { settle } from './steps.js';

export { idle } from './life.js';
export { born } from './race.js';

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
  call(JSON.parse(inputs) ?? {}).then(complete).catch(fail);
}

/** @param {unknown} inputs */
async function call(inputs) {
  const module = await import(`/${run.settings.entry}`);
  const found = [module.process, module.default, module.default?.process].find((it) => typeof it === 'function');
  if (!found) throw new Error('it exports no process; write `export async function process(inputs, ctx) {…}`');
  // Inside the file, the function's name hides the global.
  Reflect.set(found, 'env', run.settings.env);
  Reflect.set(found, 'cwd', () => '.');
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
 * Called when a promise is rejected with no handler, and again if it gets one.
 * @param {object} promise
 * @param {unknown} reason
 * @param {boolean} handled
 */
export function rejected(promise, reason, handled) {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

/** Hands over the signals since the last call. */
export function flush() {
  return run.signals.splice(0);
}

// The steps that a process waits for. Each is a promise that only the engine settles, and is known by its place
// in the order of asking, from 0.

import { marks } from './marks.js';
import { run, toJson } from './state.js';

/**
 * @typedef {object} Step
 * @property {number} place
 * @property {string} task
 * @property {string} kind
 * @property {Error} site Made at the call, so that its stack names the line.
 * @property {(value: any) => void} resolve
 * @property {(error: Error) => void} reject
 * @property {boolean} wanted False for an event task that nothing awaits, and for a gate that lost a race.
 * @property {number} races How many unsettled races it is in.
 */

/** @type {Map<number, Step>} */
export const pending = new Map();
/**
 * The step that each task's error came from.
 * @type {WeakMap<object, number>}
 */
export const failures = new WeakMap();
/**
 * The refusals that the process has not looked at.
 * @type {Set<{option: string, by: string, site: Error}>}
 */
export const unread = new Set();

let wanted = 0;
const { then } = Promise.prototype;
const { parse } = JSON;

/** Whether no result can ever come. */
export const isStuck = () => wanted === 0;

/**
 * @typedef {object} Request
 * @property {string} task
 * @property {string} kind
 * @property {string} args As JSON.
 * @property {string} definition As JSON; empty if the journal has the result.
 */

/**
 * Writes a call down as it is now, since the process may change the values later.
 * @param {string} task
 * @param {string} args As JSON.
 * @param {{kind: string}} definition
 * @returns {Request}
 */
export function request(task, args, definition) {
  const { kind } = definition;
  // Writing a definition out can read a refusal, and a replay must read it too.
  if (run.settings.finished[marks.nextPlace] === '1' && unread.size === 0) return { task, kind, args, definition: '' };
  try {
    return { task, kind, args, definition: toJson(definition, 'its definition') };
  } catch (error) {
    // A replay does not get here, so this must fail as a step does: through the journal.
    if (!(error instanceof TypeError)) throw error;
    return { task, kind, args, definition: toJson({ unwritable: error.message }, 'an error') };
  }
}

/**
 * Asks the engine for a step.
 * @param {Request} request
 * @param {Error} site
 * @returns {Promise<any>}
 */
export function ask({ task, kind, args, definition }, site) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const step = { place: marks.nextPlace++, task, kind, site, resolve, reject, wanted: true, races: 0 };
  pending.set(step.place, step);
  wanted += 1;
  run.signals.push(['ask', task, args, definition]);
  if (kind === 'event') {
    want(step, false);
    wantOnceAwaited(promise, step);
  }
  return promise;
}

/**
 * An event task takes an event only while it is wanted, so that none is taken and never read.
 * @param {Step} step
 * @param {boolean} isWanted
 */
export function want(step, isWanted) {
  if (step.wanted === isWanted || !pending.has(step.place)) return;
  step.wanted = isWanted;
  wanted += isWanted ? 1 : -1;
  run.signals.push(['want', step.place, isWanted]);
}

/**
 * @param {Promise<unknown>} promise
 * @param {Step} step
 */
export function wantOnceAwaited(promise, step) {
  Object.defineProperties(promise, {
    // `await` calls `then` only on a promise that it does not take for a plain one.
    constructor: { value: undefined, configurable: true },
    then: {
      configurable: true,
      value(/** @type {any} */ onResult, /** @type {any} */ onError) {
        want(step, true);
        return then.call(this, onResult, onError);
      },
    },
  });
}

/**
 * Gives a step its result, or its error's message.
 * @param {number} place
 * @param {boolean} ok
 * @param {string} text
 */
export function settle(place, ok, text) {
  const step = pending.get(place);
  if (!step) return;
  pending.delete(place);
  if (step.wanted) wanted -= 1;
  if (!ok) {
    failures.set(step.site, place);
    step.reject(Object.assign(step.site, { message: `task ${step.task} failed: ${text}`, taskId: step.task }));
  } else if (step.kind === 'sleep') {
    step.resolve(undefined);
  } else {
    const value = parse(text);
    const isRefusal = step.kind === 'breakpoint' && step.wanted && value?.approved === false;
    step.resolve(isRefusal ? watched(value, step.site) : value);
  }
}

/**
 * A refusal that notes when it is read.
 * @param {import('@a5c-ai/babysitter-sdk').Verdict} verdict
 * @param {Error} site
 */
function watched(verdict, site) {
  const refusal = { option: verdict.option, by: verdict.respondedBy, site };
  unread.add(refusal);
  return new Proxy(verdict, {
    get(target, key) {
      // `await` looks for `then`, which is no reading.
      if (Object.hasOwn(target, key)) unread.delete(refusal);
      return Reflect.get(target, key);
    },
  });
}

/** Leaves every pending step unsettled for good. */
export function abandon() {
  for (const step of pending.values()) if (step.kind === 'event') want(step, false);
  pending.clear();
  unread.clear();
  wanted = 0;
}

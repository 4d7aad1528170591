// How a process ends: the ending is decided, its last jobs run with no steps allowed, and then its cleanups run.

import { marks } from './marks.js';
import { log, run, show, toJson } from './state.js';
import { abandon, ask, failures, isStuck, request, unread } from './steps.js';

/** @type {'running' | 'closing' | 'cleaning' | 'over'} */
let phase = 'running';
/** @type {unknown[]} */
let ending = [];
/** @type {(() => unknown)[]} */
const cleanups = [];

/** Whether the process's own code is finished with, and can start no step. */
export const isClosed = () => phase === 'closing' || phase === 'over';

/** @param {unknown[]} signal */
function end(...signal) {
  if (phase !== 'running') return;
  phase = 'closing';
  ending = signal;
  abandon();
}

/** @param {unknown} value */
export function complete(value) {
  if (phase !== 'running') return;
  const json = toJson(value, "the process's result");
  const { halt: halts, reason } = Object(value);
  if (halts === true) end('halted', show(reason ?? 'the process returned {halt: true}'), json, '');
  haltAtUnreadRefusal();
  end('completed', json);
}

/** @param {unknown} error */
export function fail(error) {
  end(...failure(error));
}

/**
 * @param {unknown} reason
 * @param {unknown} [payload]
 * @returns {never}
 */
export function halt(reason, payload) {
  end('halted', show(reason ?? 'no reason was given'), toJson(payload, "the halt's payload"), '');
  throw new Error(`the run was halted: ${show(reason)}`);
}

/** @param {() => unknown} cleanup */
export function onCleanup(cleanup) {
  if (typeof cleanup !== 'function') throw new TypeError('ctx.onCleanup takes a function');
  cleanups.push(cleanup);
}

/**
 * Starts a step, unless the process may not go on.
 * @param {string} task
 * @param {string} args As JSON.
 * @param {{kind: string}} definition
 * @param {Error} [site]
 * @returns {Promise<any>}
 */
export function step(task, args, definition, site = new Error()) {
  const wish = request(task, args, definition);
  haltAtUnreadRefusal();
  if (isClosed() || unread.size > 0) return new Promise(() => {});
  if (marks.nextPlace < run.settings.stepsLeft) return ask(wish, site);
  site.message = `a run cannot have more than ${run.settings.maxSteps} steps; look for a loop that never ends`;
  cleanups.length = 0;
  fail(site);
  throw site;
}

function haltAtUnreadRefusal() {
  if (unread.size === 0) return;
  const [{ option, by, site }] = unread;
  const reason = `${by || 'somebody'} answered "${option}" at a gate, and the process did not read that verdict`;
  end('halted', show(reason), 'null', show(site.stack));
}

/** @param {any} error */
function failure(error) {
  const isError = error instanceof Error;
  const message = isError && error.name === 'Error' ? error.message : error;
  return ['failed', show(message), isError ? show(error.stack) : '', stepBehind(error, 8)];
}

/** A process may well await a promise long after it was rejected, so this counts only at its end. */
function unhandledFailure() {
  const reasons = Object.values(marks.unhandled);
  return reasons.length > 0 ? failure(reasons[0]) : undefined;
}

/**
 * The place of the failed step that an error came from.
 * @param {any} error
 * @param {number} depth
 * @returns {number | undefined}
 */
function stepBehind(error, depth) {
  if (!(error instanceof Error) || depth === 0) return undefined;
  return failures.get(error) ?? stepBehind(error instanceof AggregateError ? error.errors[0] : error.cause, depth - 1);
}

async function cleanUp() {
  for (let cleanup = cleanups.pop(); cleanup; cleanup = cleanups.pop()) {
    try {
      await cleanup();
    } catch (error) {
      log('A cleanup failed:', error);
    }
  }
  phase = 'over';
  run.signals.push(ending);
}

/** Called when no job is left. Gives true if it made new ones. */
export function idle() {
  if (phase === 'running' && isStuck()) {
    const stuck = 'the process awaits a promise that nothing will settle: no step is pending';
    end(...(unhandledFailure() ?? ['failed', stuck, '', undefined]));
  }
  if (phase === 'closing') {
    if (ending[0] === 'completed') ending = unhandledFailure() ?? ending;
    phase = 'cleaning';
  } else if (phase === 'cleaning' && isStuck()) {
    log('A cleanup was given up, since it waits for nothing that can come.');
    abandon();
  } else {
    return false;
  }
  void cleanUp();
  return true;
}

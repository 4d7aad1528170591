// The `ctx` that a process is given.

import { halt, onCleanup, step } from './life.js';
import { log, run, show, toJson } from './state.js';
import { task } from './tasks.js';

/** @typedef {import('@a5c-ai/babysitter-sdk').ParallelOptions} ParallelOptions */

/** @type {unknown} */
let lastVerdict;

export function makeContext() {
  const { runId, runDir } = run.settings;
  return {
    runId,
    runDir,
    artifactsDir: `${runDir}/artifacts`,
    task,
    breakpoint,
    sleepUntil,
    orchestratorTask,
    parallel: { all, map },
    now: () => new Date(),
    log,
    halt,
    onCleanup,
    subprocess: unsupported('subprocess', 'import the other process and call it with this ctx'),
    hook: unsupported('hook', 'run the script as a shell task'),
    // The SDK lacks these three, but published processes use them.
    checkpoint: (/** @type {unknown[]} */ ...parts) => log('checkpoint', ...parts),
    getBreakpointData: () => lastVerdict,
    repoRoot: '.',
  };
}

/**
 * @param {unknown} first The payload, or the question.
 * @param {unknown} [second] More of the payload.
 */
async function breakpoint(first, second) {
  const site = new Error();
  /** @type {Record<string, unknown>} */
  const details = typeof second === 'string' ? { question: second } : { ...Object(second) };
  const headline = details.question === undefined ? { question: first } : { title: first };
  const payload = { ...details, ...(typeof first === 'object' ? first : headline) };
  const definition = { kind: 'breakpoint', breakpoint: { payload } };
  lastVerdict = await step('breakpoint', toJson(payload, "a gate's payload"), definition, site);
  return lastVerdict;
}

/**
 * @param {unknown} time
 * @param {{label?: string}} [options]
 */
export function sleepUntil(time, options) {
  const until =
    typeof time === 'string' ? Date.parse(time) : typeof time === 'number' || time instanceof Date ? +time : NaN;
  if (!Number.isFinite(until)) {
    const error = new TypeError(`ctx.sleepUntil takes a Date, an ISO time or milliseconds, not ${show(time)}`);
    throw Object.assign(error, { name: 'InvalidSleepTargetError' });
  }
  if (until <= run.now) return Promise.resolve();
  const sleep = { targetEpochMs: Math.ceil(until) };
  const definition = { kind: 'sleep', title: options?.label, sleep };
  return step('sleep', toJson(sleep, 'a time'), definition);
}

const ORCHESTRATOR_TASK = {
  id: 'orchestrator-task',
  build: (/** @type {unknown} */ payload) => ({ kind: 'orchestrator_task', orchestratorTask: { payload } }),
};

/**
 * @param {unknown} payload
 * @param {{label?: string}} [options]
 */
function orchestratorTask(payload, options) {
  return task(ORCHESTRATOR_TASK, payload, options);
}

/**
 * @param {Iterable<unknown> | Record<string, unknown>} work Functions, promises or values; in a list, or by name.
 * @param {ParallelOptions} [options]
 */
function all(work, options) {
  const begin = (/** @type {unknown} */ item) => (typeof item === 'function' ? item() : item);
  if (Symbol.iterator in work) return map(/** @type {Iterable<unknown>} */ (work), begin, options);
  const names = Object.keys(work);
  const byName = (/** @type {unknown[]} */ results) => Object.fromEntries(names.map((name, at) => [name, results[at]]));
  return map(Object.values(work), begin, options).then(byName);
}

/**
 * @template Item
 * @param {Iterable<Item>} items
 * @param {(item: Item, index: number) => unknown} work
 * @param {ParallelOptions} [options]
 */
async function map(items, work, options) {
  const list = [...items];
  const most = Number(options?.maxConcurrency);
  if (!(most >= 1 && most < list.length)) return Promise.all(list.map((item, index) => work(item, index)));
  const results = new Array(list.length);
  let next = 0;
  const takeTurns = async () => {
    try {
      while (next < list.length) {
        const index = next++;
        results[index] = await work(list[index], index);
      }
    } catch (error) {
      next = list.length;
      throw error;
    }
  };
  await Promise.all(Array.from({ length: most }, takeTurns));
  return results;
}

/**
 * @param {string} name
 * @param {string} remedy
 */
function unsupported(name, remedy) {
  return () => {
    throw new Error(`ctx.${name} is not supported; ${remedy}`);
  };
}

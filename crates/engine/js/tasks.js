// `ctx.task`: from a task and its arguments to a step.

import { isClosed, step } from './life.js';
import { marks, setPlace } from './marks.js';
import { defineTask, globalTaskRegistry } from './sdk.js';
import { aside } from './shims/random.js';
import { run, show, toJson } from './state.js';

/** The fields that tell a definition's kind when it names none. */
const KINDS = ['agent', 'skill', 'shell', 'node', 'action', 'event', 'breakpoint', 'sleep'];

/** @type {Map<string, Promise<unknown>>} */
const byKey = new Map();
let calls = 0;

/**
 * @param {unknown} given
 * @param {unknown} [args]
 * @param {import('@a5c-ai/babysitter-sdk').StepOptions | null} [options]
 * @returns {Promise<any>}
 */
export function task(given, args, options) {
  try {
    const definedTask = taskMeantBy(given);
    const key = options?.key ?? options?.stableKey;
    if (key == null) return start(definedTask, args, options?.label);
    const name = `${definedTask.id}\n${key}`;
    const shared = byKey.get(name) ?? start(definedTask, args, options?.label);
    byKey.set(name, shared);
    return shared;
  } catch (error) {
    // Thrown, so that it also ends a loop that never awaits.
    if (isClosed()) throw error;
    return Promise.reject(error);
  }
}

/**
 * The SDK takes only what `defineTask` returned, but published processes also pass its id, or a bare definition.
 * @param {any} given
 * @returns {{id: string, build: Function}}
 */
function taskMeantBy(given) {
  const meant = typeof given === 'string' ? globalTaskRegistry.definitions.get(given.trim()) : given;
  if (typeof meant?.build === 'function' && typeof meant.id === 'string') return meant;
  if (typeof given === 'string') throw new TypeError(`no task has the id "${given}"; define it with defineTask`);
  if (typeof given?.kind === 'string') return defineTask(given.id ?? given.name ?? given.kind, given);
  throw new TypeError(`ctx.task takes what defineTask returned, not ${show(given).slice(0, 80)}`);
}

/**
 * @param {{id: string, build: Function}} definedTask
 * @param {unknown} args
 * @param {string | undefined} label
 */
function start(definedTask, args, label) {
  const site = new Error();
  const id = definedTask.id.toWellFormed();
  const argsJson = toJson(args, `the arguments of task ${id}`);
  const call = ++calls;
  /** @type {Record<string, string>} */
  const blobs = {};
  const taskCtx = taskContext(id, effectId(call), label, blobs);
  const built = aside(call, () => definedTask.build(args === undefined ? {} : args, taskCtx));
  const proceed = (/** @type {any} */ definition) => {
    if (typeof definition !== 'object' || definition === null) {
      site.message = `the builder of task ${id} must return a definition such as {kind: "agent", …}`;
      throw site;
    }
    const kind = definition.kind ?? KINDS.find((field) => definition[field]);
    return step(id, argsJson, { ...definition, kind, title: definition.title ?? label, blobs }, site);
  };
  if (!(built instanceof Promise)) return proceed(built);
  /** @type {Promise<unknown>} */
  const result = built.then((definition) => {
    setPlace(result, marks.nextPlace);
    return proceed(definition);
  });
  return result;
}

/**
 * Shaped like a ULID.
 * @param {number} call
 */
function effectId(call) {
  return `0${run.settings.seed.slice(0, 17).toUpperCase()}${String(call).padStart(8, '0')}`;
}

/**
 * @param {string} taskId
 * @param {string} id
 * @param {string | undefined} label
 * @param {Record<string, string>} blobs Receives the files to store, by path.
 */
function taskContext(taskId, id, label, blobs) {
  const { runId, runDir } = run.settings;
  const toTaskRelativePath = (/** @type {string} */ path) => {
    const parts = path.split(/[/\\]/).filter((part) => part !== '' && part !== '.');
    if (path.startsWith('/') || parts.length === 0 || parts.includes('..')) {
      throw new TypeError(`"${path}" must be a relative path with no ".." in it`);
    }
    return ['tasks', id, ...parts].join('/');
  };
  return Object.freeze({
    effectId: id,
    invocationKey: `${runId}:${id}:${taskId}`,
    taskId,
    runId,
    runDir,
    taskDir: `${runDir}/tasks/${id}`,
    tasksDir: `${runDir}/tasks`,
    label,
    labels: label ? [label] : [],
    toTaskRelativePath,
    /** @type {import('@a5c-ai/babysitter-sdk').TaskContext['createBlobRef']} */
    async createBlobRef(name, value, options) {
      const path = toTaskRelativePath(`blobs/${name}`);
      blobs[path] = typeof value === 'string' && !options?.asJson ? value : toJson(value, `the blob ${name}`);
      return path;
    },
    // Not in the SDK, but many published builders end in `return taskCtx.agent({…})`.
    agent: (/** @type {any} */ agent) => ({ kind: 'agent', title: agent?.title, agent }),
    task: (/** @type {unknown} */ definition) => definition,
  });
}

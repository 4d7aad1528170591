// The globals of Node that a process can have without I/O.

import { sleepUntil } from '../context.js';
import { refuse } from '../node/io.js';
import { log, run } from '../state.js';
import { randomUUID } from './random.js';
import { URL, URLSearchParams } from './url.js';

class TextEncoder {
  encoding = 'utf-8';

  encode(text = '') {
    const bytes = encodeURIComponent(String(text).toWellFormed()).match(/%..|./g) ?? [];
    return Uint8Array.from(bytes, (byte) => (byte.length > 1 ? parseInt(byte.slice(1), 16) : byte.charCodeAt(0)));
  }
}

class TextDecoder {
  encoding = 'utf-8';

  /** @param {Uint8Array | ArrayBuffer} bytes */
  decode(bytes) {
    const escaped = Array.from(new Uint8Array(bytes), (byte) => `%${byte.toString(16).padStart(2, '0')}`);
    return decodeURIComponent(escaped.join(''));
  }
}

/** Holds on to its target, since the moment of a collection differs on replay. */
class WeakRef {
  #target;

  /** @param {object} target */
  constructor(target) {
    this.#target = target;
  }

  deref() {
    return this.#target;
  }
}

/**
 * @param {any} value
 * @param {Map<unknown, unknown>} copies
 * @returns {any}
 */
function clone(value, copies) {
  if (typeof value === 'function' || typeof value === 'symbol')
    throw new TypeError(`a ${typeof value} cannot be cloned`);
  if (typeof value !== 'object' || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) {
    return Reflect.construct(value.constructor, [value]);
  }
  if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name, stack: value.stack });
  const kind = [Map, Set, Array].find((type) => value instanceof type) ?? Object;
  /** @type {any} */
  const copy = Reflect.construct(kind, []);
  copies.set(value, copy);
  if (kind === Map) for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
  else if (kind === Set) for (const item of value) copy.add(clone(item, copies));
  else for (const key of Object.keys(value)) copy[key] = clone(value[key], copies);
  return copy;
}

/** @type {Set<unknown>} */
const timers = new Set();
let lastTimer = 0;

/**
 * A timer is a sleep step.
 * @param {Function} callback
 * @param {unknown} [delay]
 * @param {unknown[]} args
 */
function setTimeout(callback, delay, ...args) {
  const timer = ++lastTimer;
  timers.add(timer);
  void sleepUntil(run.now + (Number(delay) || 0)).then(() => timers.delete(timer) && callback(...args));
  return timer;
}

/**
 * A function named `process` hides the global in its whole file, also from code that runs while the file loads.
 * So every function of that name has the global's members.
 * @param {object} process
 */
function showThroughProcessFunctions(process) {
  for (const [name, member] of Object.entries(process)) {
    Object.defineProperty(Function.prototype, name, {
      get() {
        return this.name === 'process' ? member : undefined;
      },
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }
}

/** QuickJS can abort the whole program if its heap fills while it compiles, so a process compiles nothing. */
function removeCompilers() {
  /** @param {string} name */
  const refusal = (name) =>
    function () {
      throw new EvalError(`${name} cannot be used in a process, which compiles no code; import the code from a file`);
    };
  for (const example of [function () {}, async function () {}, function* () {}, async function* () {}]) {
    const prototype = Object.getPrototypeOf(example);
    const { name } = prototype.constructor;
    const value = Object.defineProperties(refusal(name), { name: { value: name }, prototype: { value: prototype } });
    Object.defineProperty(prototype, 'constructor', { value });
  }
  Object.assign(globalThis, { Function: Function.prototype.constructor, eval: refusal('eval') });
}

export function installGlobals() {
  const { env, startedAt } = run.settings;
  const globals = {
    console: { log, info: log, warn: log, error: log, debug: log, trace: log, dir: log, table: log },
    process: { env, argv: [], platform: 'linux', versions: {}, cwd: () => '.' },
    performance: { timeOrigin: startedAt, now: () => run.now - startedAt },
    crypto: { randomUUID },
    global: globalThis,
    structuredClone: (/** @type {unknown} */ value) => clone(value, new Map()),
    setTimeout,
    clearTimeout: (/** @type {unknown} */ timer) => void timers.delete(timer),
    fetch: refuse('fetch'),
    TextEncoder,
    TextDecoder,
    URL,
    URLSearchParams,
    WeakRef,
  };
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
  showThroughProcessFunctions(globals.process);
  removeCompilers();
  Reflect.deleteProperty(globalThis, 'FinalizationRegistry');
}

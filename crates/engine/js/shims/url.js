// `URL`, which the engine parses, and `URLSearchParams`.

import { run } from '../state.js';

const PARTS = 'href origin protocol username password host hostname port pathname search hash'.split(' ');

/** @param {string} text */
function decode(text) {
  const spaced = text.replaceAll('+', ' ');
  try {
    return decodeURIComponent(spaced);
  } catch {
    return spaced;
  }
}

/** @param {string} text */
function encode(text) {
  const escape = (/** @type {string} */ it) => `%${it.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text.toWellFormed())
    .replace(/[!'()~]/g, escape)
    .replaceAll('%20', '+');
}

export class URLSearchParams {
  /** @type {string[][]} */
  #pairs;
  #changed;

  /**
   * @param {any} init A query, pairs, or an object.
   * @param {(query: string) => void} [changed]
   */
  constructor(init = '', changed) {
    const split = (/** @type {string} */ pair) => [pair.split('=')[0], pair.split('=').slice(1).join('=')].map(decode);
    /** @type {unknown[][]} */
    let pairs;
    if (typeof init === 'string') pairs = init.replace(/^\?/, '').split('&').filter(Boolean).map(split);
    else pairs = init[Symbol.iterator] ? [...init] : Object.entries(init);
    this.#pairs = pairs.map((pair) => pair.map(String));
    this.#changed = changed;
  }

  /** @param {string[][]} pairs */
  #become(pairs) {
    this.#pairs = pairs;
    this.#changed?.(this.toString());
  }

  get size() {
    return this.#pairs.length;
  }

  get(/** @type {string} */ name) {
    return this.getAll(name)[0] ?? null;
  }

  getAll(/** @type {string} */ name) {
    return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
  }

  has(/** @type {string} */ name) {
    return this.get(name) !== null;
  }

  append(/** @type {string} */ name, /** @type {unknown} */ value) {
    this.#become([...this.#pairs, [name, String(value)]]);
  }

  set(/** @type {string} */ name, /** @type {unknown} */ value) {
    const first = this.#pairs.findIndex(([key]) => key === name);
    const others = this.#pairs.filter(([key]) => key !== name);
    this.#become(others.toSpliced(first < 0 ? others.length : first, 0, [name, String(value)]));
  }

  delete(/** @type {string} */ name) {
    this.#become(this.#pairs.filter(([key]) => key !== name));
  }

  forEach(/** @type {(value: string, name: string) => void} */ visit) {
    for (const [name, value] of this) visit(value, name);
  }

  keys() {
    return this.#pairs.map(([key]) => key).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(encode).join('=')).join('&');
  }
}

export class URL {
  /** @type {Record<string, string>} */
  #parts = {};

  /**
   * @param {unknown} url
   * @param {unknown} [base]
   */
  constructor(url, base) {
    this.#parse(String(url), base === undefined ? undefined : String(base), '', '');
  }

  /** @type {(...args: Parameters<import('../state.js').Native['url']>) => void} */
  #parse(url, base, part, value) {
    const parts = run.native.url(url.toWellFormed(), base?.toWellFormed(), part, value.toWellFormed());
    if (!parts) throw new TypeError(`Invalid URL: ${url}`);
    this.#parts = JSON.parse(parts);
  }

  /** @type {(url: unknown, base?: unknown) => boolean} */
  static canParse(url, base) {
    return Boolean(run.native.url(String(url), base === undefined ? undefined : String(base), '', ''));
  }

  get searchParams() {
    return new URLSearchParams(this.#parts.search, (query) =>
      this.#parse(this.#parts.href, undefined, 'search', query),
    );
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(this.prototype, part, {
        /** @this {URL} */
        get() {
          return this.#parts[part];
        },
        /** @this {URL} */
        set(value) {
          this.#parse(part === 'href' ? String(value) : this.#parts.href, undefined, part, String(value));
        },
      });
    }
  }
}

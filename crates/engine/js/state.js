// What the engine tells the script about its run, and what the script has to tell the engine.

/**
 * @typedef {object} Settings
 * @property {string} entry The process file's path.
 * @property {string} runId
 * @property {string} runDir
 * @property {Record<string, string>} env
 * @property {string} seed 32 hexadecimal digits.
 * @property {number} startedAt
 * @property {string} finished A character for each step that the journal holds: '1' if it has a result.
 * @property {number} stepsLeft
 * @property {number} maxSteps
 * @property {number} maxLogBytes
 */

/**
 * @typedef {object} Native Functions that the engine lends to the shims.
 * @property {(url: string, base: string | undefined, part: string, value: string) => string | undefined} url
 * @property {(text: string) => string} sha256
 */

export const run = {
  settings: /** @type {Settings} */ ({}),
  native: /** @type {Native} */ ({}),
  /** The time of the latest result, in milliseconds. */
  now: 0,
  /**
   * What the engine reads after each turn. It stays in this heap until then, so the memory limit covers it.
   * @type {unknown[][]}
   */
  signals: [],
};

const { stringify } = JSON;

/**
 * A value as JSON that the engine can read.
 * @param {unknown} value
 * @param {string} what Names the value in an error.
 */
export function toJson(value, what) {
  let json;
  try {
    json = stringify(value) ?? 'null';
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new TypeError(`${what} cannot be written as JSON: ${error.message}`, { cause: error });
  }
  // Cutting a text in the middle of an emoji leaves half a surrogate pair, which UTF-8 cannot hold.
  return json.includes('\\ud') ? json.replace(/\\\\|\\ud[89a-f]../g, (it) => (it.length > 2 ? '\\ufffd' : it)) : json;
}

/**
 * Any value as text for people.
 * @param {unknown} value
 * @returns {string}
 */
export function show(value) {
  try {
    const isData = typeof value === 'object' && !(value instanceof Error);
    return ((isData && stringify(value)) || String(value)).toWellFormed();
  } catch {
    return Object.prototype.toString.call(value);
  }
}

const LONGEST_LINE = 8000;
/** What a line costs besides its text, so that empty ones are bounded too. */
const LINE_COST = 64;
let logged = 0;

/** @param {unknown[]} parts */
export function log(...parts) {
  // Shown even past the limit, since showing a verdict reads it.
  const text = parts.map(show).join(' ');
  if (logged > run.settings.maxLogBytes) return;
  const line = text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE).toWellFormed()}…` : text;
  logged += line.length + LINE_COST;
  run.signals.push(['log', logged > run.settings.maxLogBytes ? 'The log is full; later lines are left out.' : line]);
}

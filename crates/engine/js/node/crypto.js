// `node:crypto`, as far as names and ids need it. Its random values come from the journal, so they are no secrets.

import { randomHex, randomUUID } from '../shims/random.js';
import { run } from '../state.js';

export { randomUUID };

/**
 * @param {string} hex
 * @param {unknown} encoding
 */
function encoded(hex, encoding) {
  if (encoding === 'hex') return hex;
  if (encoding === 'base64')
    return globalThis.btoa(hex.replace(/../g, (byte) => String.fromCharCode(parseInt(byte, 16))));
  throw new TypeError('node:crypto gives only "hex" and "base64" in a process; do the rest in a shell task');
}

/** @param {number} count */
export function randomBytes(count) {
  const hex = randomHex(2 * count);
  return { length: count, toString: (/** @type {unknown} */ encoding) => encoded(hex, encoding) };
}

/** @param {string} algorithm */
export function createHash(algorithm) {
  if (!/^sha-?256$/i.test(algorithm)) {
    throw new TypeError(`node:crypto has only sha256 in a process; compute ${algorithm} in a shell task`);
  }
  let text = '';
  const hash = {
    update(/** @type {unknown} */ more) {
      text += typeof more === 'string' ? more : new globalThis.TextDecoder().decode(/** @type {Uint8Array} */ (more));
      return hash;
    },
    digest: (/** @type {unknown} */ encoding) => encoded(run.native.sha256(text.toWellFormed()), encoding),
  };
  return hash;
}

export default { randomUUID, randomBytes, createHash };

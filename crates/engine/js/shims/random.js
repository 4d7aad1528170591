// `Math.random` from the journal's seed.

import { run } from '../state.js';

/** @type {number[]} */
let seed = [];
/** @type {() => number} */
let next = () => 0;

/**
 * The generator sfc32.
 * @param {number} stream Picks one of the seed's sequences.
 */
function generator(stream) {
  let [a, b, c, d] = seed;
  a ^= stream;
  const word = () => {
    const sum = (a + b + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return sum >>> 0;
  };
  for (let round = 0; round < 15; round++) word();
  return () => ((word() >>> 5) * 2 ** 26 + (word() >>> 6)) / 2 ** 53;
}

/**
 * Runs a builder on a sequence of its own, so that rewording a task cannot change the process's numbers.
 * @template T
 * @param {number} stream
 * @param {() => T} builder
 */
export function aside(stream, builder) {
  const outer = next;
  next = () => (next = generator(stream))();
  try {
    return builder();
  } finally {
    next = outer;
  }
}

/** @param {number} count */
export function randomHex(count) {
  return Array.from({ length: count }, () => Math.floor(next() * 16).toString(16)).join('');
}

export function randomUUID() {
  return `${randomHex(8)}-${randomHex(4)}-4${randomHex(3)}-a${randomHex(3)}-${randomHex(12)}`;
}

export function installRandom() {
  seed = [0, 8, 16, 24].map((at) => parseInt(run.settings.seed.slice(at, at + 8), 16) | 0);
  next = generator(0);
  Math.random = () => next();
}

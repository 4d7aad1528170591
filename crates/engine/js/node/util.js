// `node:util`, which files import beside `node:child_process`.

import { show } from '../state.js';

export const inspect = show;

/** @param {Function} withCallback */
export function promisify(withCallback) {
  return (/** @type {unknown[]} */ ...args) =>
    new Promise((resolve, reject) => {
      const done = (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value);
      withCallback(...args, done);
    });
}

export default { inspect, promisify };

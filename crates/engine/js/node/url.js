// `node:url`.

import { URL, URLSearchParams } from '../shims/url.js';

export { URL, URLSearchParams };

/** @param {unknown} url */
export function fileURLToPath(url) {
  const parsed = /** @type {any} */ (new URL(url));
  if (parsed.protocol !== 'file:') throw new TypeError(`${url} is not a file: URL`);
  return decodeURIComponent(parsed.pathname);
}

/** @param {string} path */
export function pathToFileURL(path) {
  return new URL(path.replace(/[%?#\\]/g, encodeURIComponent), 'file:///');
}

export default { URL, URLSearchParams, fileURLToPath, pathToFileURL };

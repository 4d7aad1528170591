// `node:path` for POSIX. Each task starts in the worktree, so the current folder is "." and never a host's path.

export const sep = '/';
export const delimiter = ':';

/** @param {unknown} path */
function text(path) {
  if (typeof path === 'string') return path;
  throw new TypeError(`a path must be a string, not ${path === null ? 'null' : typeof path}`);
}

/** @param {string} path */
function partsOf(path) {
  /** @type {string[]} */
  const parts = [];
  for (const part of text(path).split('/')) {
    if (part === '..' && parts.length > 0 && parts.at(-1) !== '..') parts.pop();
    else if (part === '..' ? !isAbsolute(path) : part !== '' && part !== '.') parts.push(part);
  }
  return parts;
}

/** @param {string} path */
function trimmed(path) {
  return text(path).replace(/(?<=.)\/+$/, '');
}

/** @param {string} path */
export function isAbsolute(path) {
  return text(path).startsWith('/');
}

/** @param {string} path */
export function normalize(path) {
  const normal = (isAbsolute(path) ? '/' : '') + partsOf(path).join('/') || '.';
  return path.endsWith('/') && normal !== '/' ? `${normal}/` : normal;
}

/** @param {string[]} paths */
export function join(...paths) {
  return normalize(paths.map(text).filter(Boolean).join('/'));
}

/** @param {string[]} paths */
export function resolve(...paths) {
  return trimmed(join(...paths.slice(Math.max(0, paths.findLastIndex(isAbsolute)))));
}

/**
 * @param {string} from
 * @param {string} to
 */
export function relative(from, to) {
  const [start, end] = [from, to].map(partsOf);
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared++;
  return [...start.slice(shared).fill('..'), ...end.slice(shared)].join('/');
}

/** @param {string} path */
export function dirname(path) {
  const slash = trimmed(path).lastIndexOf('/');
  return slash < 0 ? '.' : path.slice(0, slash) || '/';
}

/**
 * @param {string} path
 * @param {string} [suffix]
 */
export function basename(path, suffix) {
  const name = trimmed(path).split('/').at(-1) ?? '';
  return suffix && name !== suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

/** @param {string} path */
export function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf('.');
  return dot > 0 && name !== '..' ? name.slice(dot) : '';
}

/** @param {string} path */
export function parse(path) {
  const [base, ext] = [basename(path), extname(path)];
  const dir = trimmed(path).includes('/') ? dirname(path) : '';
  return { root: isAbsolute(path) ? '/' : '', dir, base, ext, name: basename(path, ext) };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
export function format({ root = '', dir = root, name = '', ext = '', base = name + ext }) {
  return dir === '' || dir === root ? dir + base : `${dir}/${base}`;
}

const path = {
  sep,
  delimiter,
  isAbsolute,
  normalize,
  join,
  resolve,
  relative,
  dirname,
  basename,
  extname,
  parse,
  format,
};
export const posix = Object.assign(path, { posix: path });
export default posix;

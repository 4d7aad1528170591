// Talking to the daemon. The token is in localStorage, which unlike a cookie belongs to one port.

const KEY = 'pinard-token';
const PATIENCE_MS = 20_000;

/** The daemon answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} body
   */
  constructor(status, body) {
    super(reasonIn(body));
    this.status = status;
  }
}

/** @param {string} body */
function reasonIn(body) {
  try {
    return String(JSON.parse(body).message);
  } catch {
    return body;
  }
}

/** Takes the token, or a login code for it, out of the address bar. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  const code = given.get('ticket');
  if (!code && !given.has('token')) return;
  history.replaceState(null, '', location.pathname + location.search);
  const token = code ? await call('/sign-in', {}, code).catch(() => null) : given.get('token');
  // Any site can link here, and must not be able to replace a good token with a bad one.
  const isRefused = (/** @type {unknown} */ error) => error instanceof Refusal && error.status === 401;
  if (token && !(await call('/view/', undefined, token).then(() => false, isRefused))) localStorage.setItem(KEY, token);
}

/**
 * Gets `path`, or posts `body` to it.
 * @param {string} path
 * @param {object} [body]
 * @param {string | null} [token]
 * @returns {Promise<any>}
 */
export async function call(path, body, token = localStorage.getItem(KEY)) {
  const response = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers: { Authorization: `Bearer ${encodeURIComponent(token ?? '')}`, 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
    credentials: 'omit',
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  if (token === localStorage.getItem(KEY)) document.body.classList.toggle('read-only', response.headers.has('pinard-access'));
  return response.json();
}

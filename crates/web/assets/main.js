// Keeps the view that the address names fresh, and carries out what its buttons say.

import { changing, guardClicks } from './clicks.js';
import { Refusal, call, signIn } from './daemon.js';
import * as drafts from './drafts.js';
import { morph, parse } from './render.js';

const EVERY_MS = 1500;
/** A tab in the background still shows in its title how much needs a person. */
const HIDDEN_EVERY_MS = 20_000;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = element('view');

/** @type {WeakMap<Element, {version?: string, cursor?: string}>} How far each `data-source` has been read. */
const read = new WeakMap();
/** @type {WeakSet<HTMLFormElement>} */
const sending = new WeakSet();
/** Counts the refreshes, so that a slow answer never replaces a newer one. */
let round = 0;
let [nextRound, toastEnd] = [0, 0];
/** @type {Date | undefined} */
let lastSeen;

async function refresh() {
  const mine = ++round;
  const isLatest = () => mine === round;
  clearTimeout(nextRound);
  try {
    const { html } = await call(`/view${location.pathname}${location.search}`);
    if (!isLatest()) return;
    changing(() => {
      morph(view, parse(html));
      drafts.restore();
    });
    document.title = element('top').dataset.title ?? 'Pinard';
    lastSeen = new Date();
    await fill(view.querySelector('[data-source]'), isLatest);
    if (isLatest()) changing(() => showTrouble(null));
  } catch (error) {
    if (isLatest()) changing(() => showTrouble(error));
  }
  if (isLatest()) nextRound = setTimeout(refresh, document.hidden ? HIDDEN_EVERY_MS : EVERY_MS);
}

/**
 * Fills a part that is too large to send each time. One with a version is replaced; any other only grows.
 * @param {HTMLElement | null} part
 * @param {() => boolean} isLatest
 */
async function fill(part, isLatest) {
  if (!part) return;
  const { source = '', version } = part.dataset;
  const before = read.get(part);
  if (version && version === before?.version) return;
  const { html, cursor } = await call(before?.cursor ? `${source}?${new URLSearchParams({ after: before.cursor })}` : source);
  if (!isLatest()) return;
  read.set(part, { version, cursor });
  if (version) return changing(() => morph(part, parse(html)));
  // It opens at its end, and stays there unless the reader leaves.
  const follows = html && (!before || innerHeight + scrollY >= document.documentElement.scrollHeight - 40);
  changing(() => {
    part.append(parse(html));
    if (follows) jump('end');
  });
  if (cursor !== before?.cursor) await fill(part, isLatest);
}

/** @param {string} to `start` or `end` */
function jump(to) {
  scrollTo(0, to === 'end' ? document.documentElement.scrollHeight : 0);
}

/** @param {unknown} error */
function showTrouble(error) {
  const isLocked = error instanceof Refusal && error.status === 401;
  const since = lastSeen ? ` This is how things stood at ${lastSeen.toLocaleTimeString()}.` : '';
  const away = `The daemon is not answering.${since} The page goes on when it is back.`;
  const text = error instanceof Refusal ? `This cannot be shown: ${error.message}` : away;
  const trouble = element('trouble');
  trouble.hidden = !error || isLocked;
  if (error && trouble.textContent !== text) trouble.textContent = text;
  element('locked').hidden = !isLocked;
  view.hidden = isLocked;
  view.classList.toggle('stale', Boolean(error) && !(error instanceof Refusal));
}

/**
 * @param {string} text
 * @param {'done' | 'failed'} tone
 */
function toast(text, tone) {
  Object.assign(element('toast'), { textContent: text, className: tone });
  clearTimeout(toastEnd);
  toastEnd = setTimeout(() => element('toast').replaceChildren(), tone === 'done' ? 4000 : 10_000);
}

/**
 * @param {string} warning
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
function confirmed(warning, verb) {
  const dialog = /** @type {HTMLDialogElement} */ (element('confirm'));
  element('warning').textContent = warning;
  element('agree').textContent = verb;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === 'yes')));
}

view.addEventListener('submit', async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (!(form instanceof HTMLFormElement) || !button || sending.has(form)) return;
  const { action, confirm: warning, done = 'Done' } = button.dataset;
  const args = Object.fromEntries([...new FormData(form, button)].filter(([, value]) => value !== ''));
  if (warning && !(await confirmed(warning, button.innerText))) return;
  sending.add(form);
  const wasSent = drafts.sending(form);
  try {
    await call(`/act/${action}`, args);
    wasSent();
    toast(done, 'done');
  } catch (error) {
    toast(error instanceof Refusal ? error.message : 'The daemon did not answer.', 'failed');
  }
  await refresh();
  sending.delete(form);
});

view.addEventListener('click', async (event) => {
  if (event.target instanceof HTMLElement && event.target.dataset.jump) return jump(event.target.dataset.jump);
  const link = event.target instanceof Element && event.target.closest('a[href^="/"]');
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const isAnotherPage = link.pathname !== location.pathname;
  const turnsThePage = link.closest('#pages');
  history.replaceState({ scrollY }, '');
  history.pushState(null, '', link.href);
  await navigated();
  if (turnsThePage) element('runs').scrollIntoView();
  else if (!document.getElementById('transcript') && (isAnotherPage || link.matches('.single .more'))) jump('start');
});

view.addEventListener('input', ({ target }) => {
  if (target instanceof HTMLTextAreaElement) return drafts.keep(target);
  if (!(target instanceof HTMLInputElement) || target.id !== 'filter') return;
  const address = new URL(location.href);
  address.searchParams.set('q', target.value);
  address.searchParams.delete('page');
  history.replaceState(null, '', address);
  refresh();
});

function navigated() {
  const filter = document.getElementById('filter');
  if (filter instanceof HTMLInputElement) filter.value = new URLSearchParams(location.search).get('q') ?? '';
  return refresh();
}

// A link that is pasted into an open tab changes only the part after the #, and arrives here too.
addEventListener('popstate', async ({ state }) => {
  await signIn();
  await navigated();
  if (state) scrollTo(0, state.scrollY);
});
// The browser would scroll before the view is there.
history.scrollRestoration = 'manual';
guardClicks(() => toast('The page had just changed, so nothing was done. Look again, and then click.', 'failed'));
document.addEventListener('visibilitychange', refresh);
signIn().then(refresh);

// Keeps what a person has typed until it is sent: across pages, a reload, and the end of the run that it was for.

const PREFIX = 'pinard-draft ';

/** @param {HTMLTextAreaElement} field */
const runOf = (field) => /** @type {HTMLInputElement | undefined} */ (field.form?.elements.namedItem('run'))?.value;
/** @param {HTMLTextAreaElement} field */
const keyOf = (field) => `${PREFIX}${runOf(field)} ${field.form?.id}`;
const fields = () => [.../** @type {NodeListOf<HTMLTextAreaElement>} */ (document.querySelectorAll('#view textarea'))];

/** @param {HTMLTextAreaElement} field */
export function keep(field) {
  if (field.value) sessionStorage.setItem(keyOf(field), field.value);
  else sessionStorage.removeItem(keyOf(field));
}

/**
 * Notes what a form holds as it is sent. The result takes that out again, and leaves what has been typed since.
 * @param {HTMLFormElement} form
 */
export function sending(form) {
  const field = form.querySelector('textarea');
  if (!field) return () => {};
  const [key, sent] = [keyOf(field), field.value];
  return () => {
    const now = sessionStorage.getItem(key) ?? '';
    const rest = now.startsWith(sent) ? now.slice(sent.length).trimStart() : now;
    if (rest) sessionStorage.setItem(key, rest);
    else sessionStorage.removeItem(key);
    for (const shown of fields().filter((it) => keyOf(it) === key)) shown.value = rest;
  };
}

/** Fills the fields that have come back. A text whose field has gone from its run's page, or from under the person, is shown apart. */
export function restore() {
  const shown = fields();
  for (const field of shown) field.value ||= sessionStorage.getItem(keyOf(field)) ?? '';
  const isStranded = (/** @type {string} */ key) => {
    const [run, form] = key.slice(PREFIX.length).split(' ');
    const isOnItsPage = location.pathname === `/runs/${run}`;
    const hasNoCard = form !== 'steering' && document.getElementById(`run-${run}`) && !document.getElementById('more-needs');
    return !shown.some((field) => keyOf(field) === key) && (isOnItsPage || hasNoCard);
  };
  const stranded = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX) && isStranded(key));
  const [panel, words] = ['unsent', 'unsent-text'].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
  const text = stranded.map((key) => sessionStorage.getItem(key)).join('\n\n');
  if (words.textContent !== text) words.textContent = text;
  panel.hidden = !text;
  panel.onclick = ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    stranded.forEach((key) => sessionStorage.removeItem(key));
    restore();
  };
}

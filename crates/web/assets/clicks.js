// Sees to it that a click acts only on what the person saw. A button that has just appeared, moved or changed its
// meaning takes none for a moment, and the second click of a double click never counts.

const SETTLING_MS = 1000;

/** @type {WeakMap<Element, number>} The timer that makes each button usable again. */
const timers = new WeakMap();

/** @param {HTMLButtonElement} button */
function looks(button) {
  const { x, y } = button.getBoundingClientRect();
  const hidden = [...(button.form?.querySelectorAll('input') ?? [])].map((input) => input.value);
  return JSON.stringify([button.dataset.action, button.value, hidden, Math.round(x), Math.round(y)]);
}

const buttons = () => [.../** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll('button[data-action]'))];

/**
 * Makes a change to the page, and holds back the buttons that it brings or disturbs.
 * @param {() => void} change
 */
export function changing(change) {
  const before = new Map(buttons().map((button) => [button, looks(button)]));
  change();
  for (const button of buttons().filter((it) => before.get(it) !== looks(it))) {
    button.ariaDisabled = 'true';
    clearTimeout(timers.get(button));
    timers.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLING_MS));
  }
}

/** @param {() => void} explain Says why nothing has happened. */
export function guardClicks(explain) {
  /** @param {MouseEvent} event */
  const guard = (event) => {
    const button = event.target instanceof Element && event.target.closest('form button');
    if (!button || (event.detail < 2 && !button.ariaDisabled)) return;
    event.preventDefault();
    if (event.detail < 2) explain();
  };
  document.addEventListener('click', guard, { capture: true });
}

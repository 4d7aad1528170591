// Puts the daemon's HTML on the page. What has not changed is not touched, so scroll, focus, selection, open details
// and typed text stay as they are.

/** @type {[string, number][]} */
const UNITS = [['d', 86_400], ['h', 3_600], ['min', 60]];

/**
 * The nodes of `html`, with their times worded for the reader.
 * @param {string} html
 */
export function parse(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  for (const time of template.content.querySelectorAll('time')) {
    const at = new Date(time.dateTime);
    time.title = at.toLocaleString();
    time.textContent = time.classList.contains('ago') ? ago(at) : onTheClock(at);
  }
  return template.content;
}

/** @param {Date} at */
function ago(at) {
  const seconds = (Date.now() - at.getTime()) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : 'just now';
}

/** @param {Date} at */
function onTheClock(at) {
  return at.toDateString() === new Date().toDateString()
    ? at.toLocaleTimeString([], { hourCycle: 'h23' })
    : at.toLocaleDateString([], { month: 'short', day: 'numeric' });
}

/**
 * Makes the children of `shown` like those of `fresh`. Elements are paired by id, and the rest in order.
 * @param {Element} shown
 * @param {Element | DocumentFragment} fresh
 */
export function morph(shown, fresh) {
  const spare = Map.groupBy(shown.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => ({ node, old: spare.get(keyOf(node))?.shift() }));
  // What is gone goes first, so that what stays need not move.
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  let next = shown.firstChild;
  for (const { node, old } of pairs) {
    if (old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
    if (old) update(old, node);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
function keyOf(node) {
  return `${node.nodeName}#${node instanceof Element ? node.id : ''}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || name === 'aria-disabled' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.hasAttribute('data-source')) morph(old, fresh);
}

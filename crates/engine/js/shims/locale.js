// QuickJS has no `Intl`. These give what Node gives in en-US, whatever locale is asked for.

/** @type {Record<string, string>} */
const CURRENCIES = { USD: '$', EUR: '€', GBP: '£', JPY: '¥' };
const MONTHS = 'January February March April May June July August September October November December'.split(' ');

/**
 * @param {number} number
 * @param {Intl.NumberFormatOptions} options
 */
function formatNumber(number, { style, currency = 'USD', minimumFractionDigits, maximumFractionDigits, useGrouping }) {
  if (!Number.isFinite(number)) return String(number).replace('Infinity', '∞');
  const [usualLeast, usualMost] = style === 'currency' ? [2, 2] : style === 'percent' ? [0, 0] : [0, 3];
  const most = maximumFractionDigits ?? Math.max(usualMost, minimumFractionDigits ?? 0);
  const least = minimumFractionDigits ?? Math.min(usualLeast, most);
  const [whole, fraction = ''] = Math.abs(style === 'percent' ? number * 100 : number)
    .toFixed(most)
    .split('.');
  const digits = [useGrouping === false ? whole : grouped(whole), fraction.replace(/0+$/, '').padEnd(least, '0')];
  const unit = style === 'currency' ? (CURRENCIES[currency] ?? `${currency}\u00a0`) : '';
  return `${number < 0 ? '-' : ''}${unit}${digits.filter(Boolean).join('.')}${style === 'percent' ? '%' : ''}`;
}

/** @param {string} digits */
function grouped(digits) {
  return digits.replace(/\B(?=(\d{3})+$)/g, ',');
}

/**
 * Letters come first, then accents, and then lower case before upper.
 * @param {string} left
 * @param {string} right
 * @param {Intl.CollatorOptions} options
 */
function compare(left, right, { numeric, sensitivity }) {
  const folded = (/** @type {string} */ text) => {
    const lower = text.normalize('NFD').toLowerCase();
    return numeric ? lower.replace(/\d+/g, (digits) => digits.padStart(32, '0')) : lower;
  };
  const bare = (/** @type {string} */ text) => folded(text).replace(/[\u0300-\u036f]/g, '');
  const order = (/** @type {string} */ a, /** @type {string} */ b) => Number(a > b) - Number(a < b);
  const byAccent = sensitivity === 'base' || sensitivity === 'case' ? 0 : order(folded(left), folded(right));
  const byCase = sensitivity === 'base' || sensitivity === 'accent' ? 0 : order(right, left);
  return order(bare(left), bare(right)) || byAccent || byCase;
}

/**
 * @param {Date} date
 * @param {Intl.DateTimeFormatOptions} [options]
 */
function formatDay(date, options) {
  if (options?.month !== 'long' && options?.month !== 'short') {
    return `${date.getMonth() + 1}/${date.getDate()}/${date.getFullYear()}`;
  }
  const month = MONTHS[date.getMonth()].slice(0, options.month === 'short' ? 3 : undefined);
  const day = options.day ? ` ${date.getDate()}${options.year ? ',' : ''}` : '';
  return `${month}${day}${options.year ? ` ${date.getFullYear()}` : ''}`;
}

/** @param {Date} date */
function formatTime(date) {
  const hours = date.getHours();
  return `${hours % 12 || 12}${date.toTimeString().slice(2, 8)} ${hours < 12 ? 'AM' : 'PM'}`;
}

/**
 * Replaces a method, which is then called with its `this` first.
 * @param {{prototype: object}} type
 * @param {string} name
 * @param {(self: any, ...args: any[]) => unknown} method
 */
function replace(type, name, method) {
  Object.defineProperty(type.prototype, name, {
    value(/** @type {unknown[]} */ ...args) {
      return method(this, ...args);
    },
  });
}

export function installLocale() {
  const ifValid =
    (/** @type {typeof formatDay} */ format) =>
    (/** @type {any[]} */ ...[date, , options]) =>
      Number.isNaN(+date) ? 'Invalid Date' : format(date, options);
  replace(Number, 'toLocaleString', (number, _, options) => formatNumber(Number(number), options ?? {}));
  replace(String, 'localeCompare', (text, other, _, options) => compare(String(text), String(other), options ?? {}));
  replace(Date, 'toLocaleDateString', ifValid(formatDay));
  replace(Date, 'toLocaleTimeString', ifValid(formatTime));
  replace(
    Date,
    'toLocaleString',
    ifValid((date, options) => `${formatDay(date, options)}, ${formatTime(date)}`),
  );
}

// `Date` on the journal's clock. The local zone is UTC, so that a run replays alike under any TZ.

import { run } from '../state.js';

const NativeDate = Date;
const nativeParse = Date.parse;
const { getTimezoneOffset } = Date.prototype;
/** A text that names its zone, or an ISO date with no time, which is in UTC by definition. */
const HAS_ZONE = /\dZ|\b(Z|UTC?|GMT|[ECMP][SD]T)\b|:\d\d(\.\d+)? ?[+-]\d\d|^[+-]?\d{4,6}(-\d\d){0,2}$/i;

/** @param {unknown} given */
function parse(given) {
  const text = String(given);
  const time = nativeParse(text);
  return HAS_ZONE.test(text) ? time : time - getTimezoneOffset.call(new NativeDate(time)) * 60_000;
}

/** @param {any[]} args */
function timeOf(args) {
  if (args.length === 0) return run.now;
  if (args.length > 1) return Reflect.apply(NativeDate.UTC, undefined, args);
  return typeof args[0] === 'string' ? parse(args[0]) : args[0];
}

/**
 * A method that writes a valid date from the parts of its UTC text.
 * @param {(parts: string[]) => string} write
 */
function writer(write) {
  /** @this {Date} */
  return function () {
    return Number.isNaN(this.getTime()) ? 'Invalid Date' : write(this.toUTCString().split(/,? /));
  };
}

export function installDate() {
  const methods = /** @type {any} */ (NativeDate.prototype);
  for (const name of Object.getOwnPropertyNames(methods)) {
    if (/^[gs]etUTC/.test(name)) methods[name.replace('UTC', '')] = methods[name];
  }
  const day = (/** @type {string[]} */ [weekday, date, month, year]) => `${weekday} ${month} ${date} ${year}`;
  const time = (/** @type {string[]} */ parts) => `${parts[4]} GMT+0000 (Coordinated Universal Time)`;
  methods.getTimezoneOffset = () => 0;
  methods.toDateString = writer(day);
  methods.toTimeString = writer(time);
  methods.toString = writer((parts) => `${day(parts)} ${time(parts)}`);
  Object.assign(NativeDate, { now: () => run.now, parse });
  globalThis.Date = methods.constructor = new Proxy(NativeDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, [timeOf(args)], newTarget),
    apply: () => new NativeDate(run.now).toString(),
  });
}

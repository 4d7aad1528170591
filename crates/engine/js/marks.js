// What the engine's promise hooks read and write. They cannot call a function.

export const marks = {
  /** The place of the next step. */
  nextPlace: 0,
  /** How many promises were made. */
  promises: 0,
  /**
   * By promise, the reasons of rejections that have no handler.
   * @type {Record<number, unknown>}
   */
  unhandled: Object.create(null),
};

const PLACE = 'pinard:place';

/**
 * The step that a promise stands for: the first one asked for after it was made, or the one that its `then` came
 * from. That holds for a step's own promise, for a chain on it, and for an async function that starts with a step.
 * @param {Promise<unknown>} promise
 * @returns {number}
 */
export function placeOf(promise) {
  return Reflect.get(promise, PLACE);
}

/**
 * @param {Promise<unknown>} promise
 * @param {number} place -1 for no step.
 */
export function setPlace(promise, place) {
  Reflect.set(promise, PLACE, place);
}

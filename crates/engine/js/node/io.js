// What stands in for Node's I/O.

/**
 * A function that says why it cannot do its job.
 * @param {string} name
 */
export function refuse(name) {
  return function () {
    throw new Error(`${name} cannot be used in a process, which has no I/O of its own; do this in a shell task`);
  };
}

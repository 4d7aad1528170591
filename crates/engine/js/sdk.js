// The module `@a5c-ai/babysitter-sdk`.

/** @type {Map<string, unknown>} */
const definitions = new Map();

/** A repeated id is no error here, but files that work around one still load. */
export const globalTaskRegistry = {
  definitions,
  hasTask: (/** @type {string} */ id) => definitions.has(id),
};

/**
 * @param {any} first The id, or an object that holds it.
 * @param {any} [second] The builder, or a constant definition.
 * @param {any} [options]
 */
export function defineTask(first, second, options) {
  const isWhole = typeof first === 'object' && first !== null;
  const given = isWhole ? (first.id ?? first.name) : first;
  const id = typeof given === 'string' ? given.trim() : '';
  if (!id) throw new TypeError('defineTask needs an id, as in defineTask("run-tests", (args) => ({kind: "shell", …}))');
  const body = second ?? first;
  const extras = { ...(isWhole && first), ...(typeof second === 'object' && second), ...options };
  const builder = typeof body === 'function' ? body : (body.run ?? body.build ?? constant(id, body));
  const defaults = {
    description: extras.description,
    inputSchema: extras.inputSchema ?? extras.inputs,
    outputSchema: extras.outputSchema ?? extras.outputs,
  };
  const fill = Object.values(defaults).some(Boolean) ? withDefaults : (/** @type {unknown} */ built) => built;
  const task = Object.freeze({
    id,
    build(/** @type {unknown} */ args, /** @type {unknown} */ taskCtx) {
      const built = builder.call(body, args, taskCtx);
      return built instanceof Promise ? built.then((it) => fill(it, defaults)) : fill(built, defaults);
    },
  });
  definitions.set(id, task);
  return task;
}

/**
 * @param {string} id
 * @param {unknown} definition
 */
function constant(id, definition) {
  if (typeof definition !== 'object') throw new TypeError(`defineTask("${id}") needs a function that builds the task`);
  // Its prompt cannot mention the arguments, so they go along.
  return (/** @type {unknown} */ args) => ({ ...definition, arguments: args });
}

/**
 * @param {unknown} built
 * @param {object} defaults
 */
function withDefaults(built, defaults) {
  return typeof built === 'object' && built !== null ? { ...defaults, ...built } : built;
}

export default { defineTask, globalTaskRegistry };

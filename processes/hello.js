// The smallest process: one shell task. It shows that the engine and the sandbox work, and needs no model.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const greet = defineTask('greet', ({ name }) => ({
  kind: 'shell',
  title: 'Say hello',
  shell: { command: 'printf', args: ['Hello, %s!', name] },
}));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  const { stdout } = await ctx.task(greet, { name: inputs.name || 'world' });
  return { greeting: stdout };
}

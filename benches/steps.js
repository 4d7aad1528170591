// The process that both engines run: `inputs.steps` agent tasks, one after the other.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const count = defineTask('count', ({ index }) => ({
  kind: 'agent',
  title: `Count ${index}`,
  agent: {
    prompt: { role: 'A counter', task: `Give the score of item ${index}.` },
    outputSchema: { type: 'object', properties: { score: { type: 'number' } }, required: ['score'] },
  },
}));

/**
 * @param {{steps: number}} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process({ steps }, ctx) {
  let total = 0;
  for (let index = 0; index < steps; index++) total += (await ctx.task(count, { index })).score;
  return { total };
}

// Reads its issue, and ends.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const read = defineTask('read', () => ({ kind: 'action', action: { name: 'read_issue' } }));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  return { target: inputs.targetBranch, issue: await ctx.task(read) };
}

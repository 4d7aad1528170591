// Ends with the first comment that reaches it.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const hear = defineTask('hear', () => ({ kind: 'event', event: { types: ['issues_comment'] } }));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} _inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(_inputs, ctx) {
  return (await ctx.task(hear)).body;
}

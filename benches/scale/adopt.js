// The first process of the benchmark's runs. It takes up a merge request that is made for it, and leaves that to tend.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const awaitComment = defineTask('await-comment', () => ({ kind: 'event', event: { types: ['issues_comment'] } }));
const trackMr = defineTask('track-mr', () => ({ kind: 'action', action: { name: 'track_mr' } }));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} _inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(_inputs, ctx) {
  await ctx.task(awaitComment);
  await ctx.task(trackMr);
}

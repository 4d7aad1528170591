// Leaves a line in tally.txt for each shell task that really runs.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const tally = defineTask('tally', ({ word }) => ({ kind: 'shell', shell: { command: `echo ${word} >> tally.txt` } }));

export async function process({ first = 'one' }, ctx) {
  await ctx.task(tally, { word: first });
  const verdict = await ctx.breakpoint({ question: 'Go on?' });
  await ctx.task(tally, { word: verdict.option });
  return { response: verdict.response };
}

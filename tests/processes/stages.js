// Adds a word to a file, waits for a comment, adds another, and shows the file at a gate.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const add = defineTask('add', (word) => ({ kind: 'shell', shell: { command: `echo ${word} >> words.txt` } }));
const hear = defineTask('hear', () => ({ kind: 'event', event: { types: ['issues_comment'] } }));
const look = defineTask('look', () => ({ kind: 'shell', shell: { command: 'xargs < words.txt' } }));

export async function process(inputs, ctx) {
  await ctx.task(add, 'first');
  await ctx.task(hear);
  await ctx.task(add, 'second');
  await ctx.breakpoint({ question: `Files: ${(await ctx.task(look)).stdout.trim()};` });
  return 'old ending';
}

// A repository's own process in which every step is an agent task, and the agents call the actions themselves.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const step = (id, properties) =>
  defineTask(id, (args) => ({
    kind: 'agent',
    agent: {
      name: id,
      prompt: { role: 'A maintainer', task: `Do the step ${id}.`, context: args },
      outputSchema: { type: 'object', properties, required: Object.keys(properties) },
    },
  }));

const look = step('look', { wish: { type: 'string' } });
const edit = step('edit', { files: { type: 'array', items: { type: 'string' } } });
const verify = step('verify', { good: { type: 'boolean' } });
const propose = step('propose', { number: { type: 'number' } });

export async function process({ issueId } = {}, ctx) {
  const { wish } = await ctx.task(look, { issueId });
  await ctx.task(edit, { wish });
  if (!(await ctx.task(verify, {})).good) {
    const { option } = await ctx.breakpoint({ question: 'The check is red.', options: ['Go on anyway', 'Abort'] });
    if (option === 'Abort') return { proposed: null };
  }
  return { proposed: (await ctx.task(propose, {})).number };
}

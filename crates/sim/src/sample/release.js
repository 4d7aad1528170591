// Has an agent draft the release notes, and asks a person before it proposes them.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const draft = defineTask('draft-notes', ({ task }) => ({
  kind: 'agent',
  title: 'Draft the release notes',
  agent: {
    prompt: { task, instructions: ['Put them in CHANGELOG.md.'] },
    outputSchema: { type: 'object', properties: { summary: { type: 'string' } }, required: ['summary'] },
  },
}));

const openMr = defineTask('open-mr', (args) => ({
  kind: 'action',
  title: 'Open the merge request',
  action: { name: 'open_mr', args },
}));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  const { summary } = await ctx.task(draft, { task: inputs.prompt });
  const { approved, response } = await ctx.breakpoint({ question: `${summary} Open a merge request with them?` });
  return approved ? ctx.task(openMr, { title: inputs.prompt, description: response || summary }) : null;
}

// One agent task on a prompt. If it changes anything, that becomes a merge request, which tend.js then looks after.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const implement = defineTask('implement', ({ prompt, issueId }) => ({
  kind: 'agent',
  title: 'Do what the prompt says',
  agent: {
    prompt: {
      task: prompt,
      instructions: [
        ...(issueId ? ['This concerns an issue, which read_issue gives you.'] : []),
        'Leave any changes in the working tree: Pinard commits, pushes and opens the merge request.',
      ],
    },
    outputSchema: {
      type: 'object',
      properties: {
        title: { type: 'string', description: 'One line, for the commit and the merge request' },
        summary: { type: 'string', description: 'What you did or found, in Markdown' },
      },
      required: ['title', 'summary'],
    },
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
export async function process({ prompt, issueId, repo }, ctx) {
  const { title, summary } = await ctx.task(implement, { prompt, issueId });
  while (repo) {
    const mr = await ctx.task(openMr, { title, description: summary });
    if (mr.status === 'pushed' || mr.status === 'unchanged') return { summary, mr: mr.iid, url: mr.url };
    const question = `The branch could not be pushed (${mr.status}):\n\n${mr.detail}`;
    if (!(await ctx.breakpoint({ question, options: ['Retry', 'Abort'] })).approved) break;
  }
  return { summary };
}

// One agent task on a prompt. If it changes anything, that becomes a merge request, which tend.js then looks after.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const MAX_FIXES = 3;
const ACTIONS = [
  ...['read_issue', 'read_discussion', 'read_upload', 'read_job_log', 'recall'],
  ...['update_issue', 'create_issue', 'aoc_notify', 'mem_save'],
];

const implement = defineTask('implement', ({ prompt, refused }) => ({
  kind: 'agent',
  title: refused ? 'Fix what was refused' : 'Do what the prompt says',
  agent: {
    prompt: {
      task: refused
        ? 'Your work on the request below could not be committed or pushed. Fix what was refused: the files, the ' +
          'title, which is the commit message, or both. Do not weaken, remove or skip a hook.'
        : prompt || 'Do what the issue below asks.',
      request: refused && prompt,
      refused,
      instructions: [
        'If you change anything, run the tests, and remove your scratch files.',
        'Leave any changes uncommitted in the working tree: Pinard commits, pushes and opens the merge request.',
      ],
    },
    include: { issue: true, results: false },
    actions: ACTIONS,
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
export async function process({ prompt, repo }, ctx) {
  const { summary, ...first } = await ctx.task(implement, { prompt });
  let { title } = first;
  for (let fixes = 0; repo; fixes++) {
    const mr = await ctx.task(openMr, { title, description: summary, reword: title !== first.title });
    if (mr.status === 'pushed' || mr.status === 'unchanged') return { summary, mr: mr.iid, url: mr.url };
    const isForAnAgent = mr.status === 'hook_failed' || mr.status === 'conflict';
    if (!isForAnAgent || fixes >= MAX_FIXES) {
      const question = `The branch could not be pushed (${mr.status}):\n\n${mr.detail}`;
      const { approved, response } = await ctx.breakpoint({ question, options: ['Retry', 'Abort'] });
      if (!approved) break;
      // With no words for an agent, the person has fixed the cause themselves.
      if (!response.trim()) continue;
    }
    ({ title } = await ctx.task(implement, { prompt, refused: { title, summary, refusal: mr.detail } }));
  }
  return { summary };
}

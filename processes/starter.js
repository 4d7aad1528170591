// A model does the work, a command checks it, and a person decides if the check stays red.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const work = defineTask('work', ({ prompt, failure }) => ({
  kind: 'agent',
  title: 'Do the work',
  agent: {
    prompt: { task: prompt || 'Describe this project in one paragraph. Change no file.', context: { failure } },
    // The task is done only when its result fits this.
    outputSchema: { type: 'object', properties: { summary: { type: 'string' } }, required: ['summary'] },
  },
}));

const check = defineTask('check', ({ command }) => ({
  kind: 'shell',
  title: 'Check it',
  shell: { command },
}));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  let failure;
  for (;;) {
    const { summary } = await ctx.task(work, { prompt: inputs.prompt, failure });
    const checked = await ctx.task(check, { command: inputs.testCommand || 'true' });
    if (checked.success) return { status: 'done', summary };

    const verdict = await ctx.breakpoint({ question: 'The check fails. Try again?', options: ['Retry', 'Abort'] });
    if (!verdict.approved) return { status: 'aborted', summary };
    failure = (checked.stdout + checked.stderr).slice(-4000);
  }
}

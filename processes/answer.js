// Answers an approver's comment from the code, in its thread, and changes nothing.
// Pinard starts it for each question on an issue or on a person's merge request. The comment is the input `prompt`.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const answer = defineTask('answer', ({ prompt, requester, request = {}, targetBranch }) => ({
  kind: 'agent',
  title: 'Answer the question',
  agent: {
    prompt: {
      task: `${requester || 'Someone'} has written the comment below to you. Answer it from the code, and change no file.`,
      comment: prompt,
      instructions: [
        request.mr && `The merge request is checked out, and \`git diff origin/${targetBranch}...HEAD\` shows its change.`,
        'If it follows up on an earlier answer of yours, that is among the comments below.',
        'Read the code before you answer. Begin with the answer itself, keep it short, and name the files that it rests on.',
        'If the code does not settle it, say so.',
        request.mayQuoteCode === false && 'Quote no code: not everyone who reads your answer may read the repository.',
      ],
    },
    include: { issue: true, mr: true, comments: request.note ? [request.note] : [], results: false },
    actions: ['read_issue', 'read_discussion', 'read_upload', 'read_pipeline', 'read_job_log', 'recall'],
    readOnly: true,
    outputSchema: {
      type: 'object',
      properties: {
        answer: { type: 'string', minLength: 1, description: 'In Markdown. It is posted as it is' },
        asksForAChange: { type: 'boolean', description: 'True only if the comment wants you to change the code now' },
      },
      required: ['answer'],
    },
  },
}));

const reply = defineTask('reply', (body) => ({ kind: 'action', title: 'Post the answer', action: { name: 'reply', args: { body } } }));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  const { prompt, requester, request, targetBranch, assignee } = inputs;
  const result = await ctx.task(answer, { prompt, requester, request, targetBranch });
  const offer = result.asksForAChange ? `\n\nI have changed nothing. To have me do it, comment \`@${assignee} please do it\`.` : '';
  if (request) await ctx.task(reply, result.answer + offer);
  return { status: 'answered', answer: result.answer };
}

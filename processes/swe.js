// From an issue, or a prompt, to an open merge request. When this returns, Pinard hands that to tend.js.
//
// Code decides what happens next. A model works only inside the agent tasks, and each has a typed result.

import { defineTask } from '@a5c-ai/babysitter-sdk';

/** @typedef {import('@a5c-ai/babysitter-sdk').ProcessContext} Context */
/** @typedef {import('@a5c-ai/babysitter-sdk').Inputs} Inputs */

const MAX_FIXES = 3;
const LEAVE_GIT = 'Leave your changes in the working tree: Pinard commits, pushes and opens the merge request.';
const LESSON = {
  type: 'string',
  description: 'Only if this taught you a rule or a trap of the repository that later work will meet: one sentence',
};

const fetchIssue = defineTask('fetch-issue', () => ({
  kind: 'action',
  title: 'Read the issue',
  action: { name: 'read_issue' },
}));

const analyzeWork = defineTask('analyze-work', (request) => ({
  kind: 'agent',
  title: 'Plan the change',
  agent: {
    prompt: {
      task: 'Read the request and the code that it concerns, and decide what to do. Change no file.',
      context: request,
      instructions: [
        'Choose "change" if you can do the work, and give the plan as the summary.',
        'Choose "question" only if you cannot go on without an answer, and give the question as the summary.',
        'Choose "no_change" if nothing needs changing, and give your finding as the summary.',
      ],
    },
    outputSchema: {
      type: 'object',
      properties: {
        outcome: { type: 'string', enum: ['change', 'question', 'no_change'] },
        summary: { type: 'string' },
        testCommand: { type: 'string', description: "The shell command that runs the project's tests, if it has any" },
      },
      required: ['outcome', 'summary'],
    },
  },
}));

const implement = defineTask('implement', (context) => ({
  kind: 'agent',
  title: 'Make the change',
  agent: {
    prompt: {
      task: 'Carry out the plan, with tests, in the style of the code around it.',
      context,
      instructions: [LEAVE_GIT, 'If the inputs have an mrTemplate, give it filled in as the summary.'],
    },
    outputSchema: {
      type: 'object',
      properties: {
        title: { type: 'string', description: 'One line, for the commit and the merge request' },
        summary: { type: 'string', description: 'For reviewers: what changed and why, in Markdown' },
      },
      required: ['title', 'summary'],
    },
  },
}));

// In a worktree, the files that the tests leave behind are swept away, so that they are not committed.
const SWEEPING = 'git add --all && sh -c "$1"; status=$?; git clean -fdq; exit $status';

const runTests = defineTask('run-tests', ({ command, sweep }) => ({
  kind: 'shell',
  title: 'Run the tests',
  shell: sweep ? { command: 'sh', args: ['-c', SWEEPING, 'tests', command] } : { command },
}));

const fixTests = defineTask('fix-tests', (context) => ({
  kind: 'agent',
  title: 'Fix what failed',
  agent: {
    prompt: {
      task: 'This check fails after your change. Find the cause and mend it. Do not weaken or skip the check.',
      context,
      instructions: [LEAVE_GIT],
    },
    outputSchema: {
      type: 'object',
      properties: { summary: { type: 'string' }, lesson: LESSON },
      required: ['summary'],
    },
  },
}));

const saveLesson = defineTask('save-lesson', (args) => ({
  kind: 'action',
  title: 'Save the lesson',
  action: { name: 'mem_save', args },
}));

const comment = defineTask('comment', (args) => ({
  kind: 'action',
  title: 'Comment on the issue',
  action: { name: 'update_issue', args },
}));

const awaitAnswer = defineTask('await-answer', () => ({
  kind: 'event',
  title: 'Wait for an answer',
  event: { types: ['issues_comment'] },
}));

const openMr = defineTask('open-mr', (args) => ({
  kind: 'action',
  title: 'Open the merge request',
  action: { name: 'open_mr', args },
}));

/**
 * @param {Inputs} inputs
 * @param {Context} ctx
 */
export async function process(inputs, ctx) {
  const issue = inputs.issueId ? await ctx.task(fetchIssue) : null;
  const request = { issue, prompt: inputs.prompt, answers: /** @type {object[]} */ ([]) };

  let plan = await ctx.task(analyzeWork, request);
  while (plan.outcome === 'question') {
    const answer = await ask(ctx, issue, plan.summary);
    if (answer === null) return { status: 'aborted' };
    request.answers.push({ question: plan.summary, answer });
    plan = await ctx.task(analyzeWork, request);
  }
  if (plan.outcome === 'no_change') return noChange(ctx, issue, plan.summary);

  const change = await ctx.task(implement, { ...request, plan: plan.summary });
  const command = inputs.testStrategy === 'none' ? '' : inputs.testCommand || plan.testCommand;
  const tests = command ? await test(ctx, inputs, command) : 'not run';
  if (tests === 'aborted') return { status: 'aborted' };
  if (!inputs.repo && !issue) return { status: 'changed', ...change, tests };

  const description = `${change.summary}\n\nTests before the push: ${tests}.`;
  for (let fixes = 0; ; fixes++) {
    const mr = await ctx.task(openMr, { title: change.title, description });
    if (mr.iid) return { status: 'opened', mr: mr.iid, url: mr.url };
    if (mr.status === 'unchanged' || mr.status === 'pushed') return noChange(ctx, issue, change.summary);
    if (mr.status === 'hook_failed' && fixes < MAX_FIXES) {
      await fix(ctx, inputs, { check: "The repository's commit hooks", output: mr.detail });
      continue;
    }
    const question = `The branch could not be pushed (${mr.status}):\n\n${mr.detail}`;
    if (!(await ctx.breakpoint({ question, options: ['Retry', 'Abort'] })).approved) return { status: 'aborted' };
  }
}

/**
 * Runs the tests, and has them fixed a few times before it asks a person.
 * @param {Context} ctx
 * @param {Inputs} inputs
 * @param {string} command
 * @returns {Promise<'passed' | 'failing' | 'aborted'>}
 */
async function test(ctx, inputs, command) {
  for (let fixes = 0; ; fixes++) {
    const { success, stdout, stderr } = await ctx.task(runTests, { command, sweep: Boolean(inputs.repo) });
    if (success) return 'passed';
    if (fixes > 0 && fixes % MAX_FIXES === 0) {
      const question = `\`${command}\` still fails after ${fixes} fixes.`;
      const { option } = await ctx.breakpoint({ question, options: ['Retry', 'Skip tests', 'Abort'] });
      if (option !== 'Retry') return option === 'Abort' ? 'aborted' : 'failing';
    }
    await fix(ctx, inputs, { check: command, stdout: stdout.slice(-8000), stderr: stderr.slice(-8000) });
  }
}

/**
 * Has a failing check mended, and saves the lesson for later runs if it can. Under `aoc run` there is no memory.
 * @param {Context} ctx
 * @param {Inputs} inputs
 * @param {object} failure
 */
async function fix(ctx, inputs, failure) {
  const { lesson } = await ctx.task(fixTests, failure);
  if (lesson?.trim() && inputs.repo) await ctx.task(saveLesson, { title: lesson }).catch(() => {});
}

/**
 * Asks on the issue, or at a gate if there is none. Gives null if the person would rather stop.
 * @param {Context} ctx
 * @param {object | null} issue
 * @param {string} question
 * @returns {Promise<string | null>}
 */
async function ask(ctx, issue, question) {
  if (issue) {
    const askedAt = Date.now();
    await ctx.task(comment, { comment: question, question: true });
    // A comment that was queued before the question is worth reading, but does not answer it.
    const heard = [];
    do heard.push(await ctx.task(awaitAnswer));
    while (Date.parse(heard[heard.length - 1].timestamp) < askedAt);
    return heard.map((event) => event.body).join('\n\n');
  }
  const verdict = await ctx.breakpoint({ question, options: ['Answer', 'Abort'] });
  return verdict.approved ? verdict.response : null;
}

/**
 * @param {Context} ctx
 * @param {object | null} issue
 * @param {string} finding
 */
async function noChange(ctx, issue, finding) {
  if (issue) await ctx.task(comment, { comment: `I found nothing to change.\n\n${finding}` });
  return { status: 'no_change', finding };
}

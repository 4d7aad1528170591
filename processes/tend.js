// Looks after an open merge request until it is merged or closed: reviews, pipelines, conflicts, and a red target.
// Pinard starts it, in the same worktree, when another process returns with its merge request still open.

import { defineTask } from '@a5c-ai/babysitter-sdk';

/** @typedef {import('@a5c-ai/babysitter-sdk').ProcessContext} Context */
/** @typedef {import('@a5c-ai/babysitter-sdk').PinardEvent} Event */

const MAX_FIXES = 3;
const WORK = ['review_comment', 'issues_comment', 'pipeline_failed', 'merge_conflict', 'main_pipeline_failed'];
const ENDINGS = ['post_merge_done', 'mr_closed'];
// Nothing is merged while the inbox holds an event, so even those that ask for nothing are read.
const NEWS = [
  'pipeline_cancelled',
  'mr_merged',
  'auto_merged',
  'main_pipeline_passed',
  'tag_pipeline_passed',
  'tag_pipeline_failed',
];
const SUMMARY = { type: 'string', description: 'One line that says what you changed, for the commit' };
const LESSON = {
  type: 'string',
  description: 'Only if this taught you a rule or a trap of the repository that later work will meet: one sentence',
};

/** Ends the process from wherever it is. */
class Finished extends Error {}

/** @type {number | null | undefined} Undefined until the target has failed, 0 while that is mended, null for no MR. */
let followUp;
/** Whether the first merge request's ending has come while the target was being mended. */
let firstHasEnded = false;

/** @type {(event: Event) => boolean} With a follow-up, the first merge request's ending is not the last. */
const isLast = (event) => ENDINGS.includes(event.type) && (followUp ?? event.mr) === event.mr;

/** @type {(id: string, title: string, name: string) => import('@a5c-ai/babysitter-sdk').Task} */
const action = (id, title, name) => defineTask(id, (args) => ({ kind: 'action', title, action: { name, args } }));

/** @type {(id: string, title: string, task: string, result: (context: any) => object) => ReturnType<action>} */
const agent = (id, title, task, result) =>
  defineTask(id, (context) => ({
    kind: 'agent',
    title,
    agent: {
      prompt: { task, context, instructions: ['Leave changes in the working tree: Pinard commits, pushes and posts.'] },
      outputSchema: { type: 'object', ...result(context) },
    },
  }));

const nextEvent = defineTask('next-event', (types) => ({ kind: 'event', title: 'Tend the MR', event: { types } }));
const syncBranch = action('sync-branch', 'Bring the branch up to date', 'sync_branch');
const push = action('push', 'Push', 'push');
const reply = action('reply', 'Answer a comment', 'reply');
const comment = action('comment', 'Comment on the issue', 'update_issue');
const notify = action('notify', 'Answer the operator', 'aoc_notify');
const retryJobs = action('retry-jobs', 'Retry the failed jobs', 'retry_jobs');
const openMr = action('open-follow-up', 'Open a follow-up merge request', 'open_mr');
const saveLesson = action('save-lesson', 'Save the lesson', 'mem_save');

const addressReview = agent(
  'address-review',
  'Address the review',
  'People have commented on your change. Do what they ask and run the tests, or explain why not. ' +
    'Give one reply for each thread that needs one. A comment that asks for nothing needs no change and no reply.',
  (/** @type {{notes: {discussion_id: string}[]}} */ { notes }) => {
    const discussion_id = { type: 'string', enum: [...new Set(notes.map((note) => note.discussion_id))] };
    const properties = { discussion_id, body: { type: 'string' } };
    const replies = { type: 'array', items: { type: 'object', properties, required: ['discussion_id', 'body'] } };
    return { properties: { summary: SUMMARY, replies, lesson: LESSON }, required: ['replies'] };
  },
);

const fixPipeline = agent(
  'fix-pipeline',
  'Fix the pipeline',
  'These checks failed on your change. Find the cause and mend it. Do not weaken or skip a check. ' +
    'If your change is not the cause, change nothing.',
  () => {
    const retry = { type: 'boolean', description: 'True if running the jobs again should be enough' };
    return { properties: { summary: SUMMARY, retry, lesson: LESSON }, required: ['summary'] };
  },
);

const resolveConflict = agent(
  'resolve-conflict',
  'Resolve a conflict',
  'A merge left conflicts in these files. Resolve them so that both sides keep their intent, and run the tests.',
  () => ({ properties: { summary: SUMMARY }, required: ['summary'] }),
);

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} _inputs
 * @param {Context} ctx
 */
export async function process(_inputs, ctx) {
  try {
    for (;;) {
      /** @type {Event} */
      const event = await ctx.task(nextEvent, [...WORK, ...NEWS, ...ENDINGS]);
      if (isLast(event)) return { status: event.type };
      if (event.type === 'review_comment' || event.type === 'issues_comment') await onComments(ctx, event);
      if (event.type === 'pipeline_failed') await onFailure(ctx, event);
      if (event.type === 'merge_conflict') await onConflict(ctx);
      if (event.type === 'main_pipeline_failed' && followUp === undefined) await onRedTarget(ctx, event);
    }
  } catch (error) {
    if (error instanceof Finished) return { status: error.message };
    throw error;
  }
}

/**
 * @param {Context} ctx
 * @param {Event} event
 */
async function onComments(ctx, event) {
  const notes = event.notes?.map(({ discussion_id, author, body, file, line }) => ({
    discussion_id,
    author,
    body,
    file,
    line,
  })) ?? [{ discussion_id: 'issue', author: event.author, body: event.body }];
  const pushedByOthers = await sync(ctx);
  const { summary, replies } = await learnFrom(ctx, addressReview, { notes, pushedByOthers });
  const tooLate = (await publish(ctx, summary || 'Address the review')).status === 'too_late';
  for (const { discussion_id, body: words } of replies) {
    if (!words.trim()) continue;
    const body = tooLate ? `${words}\n\n**The merge request had ended, so this change was not pushed.**` : words;
    if (event.notes) await ctx.task(reply, { discussion_id, body });
    // An operator's message has no issue.
    else await (event.iid ? ctx.task(comment, { comment: body }) : ctx.task(notify, { message: body }));
  }
}

/**
 * @param {Context} ctx
 * @param {Event} event
 */
async function onFailure(ctx, { jobs, attempt, max, sha }) {
  const pushedByOthers = await sync(ctx);
  for (;;) {
    const fix = await learnFrom(ctx, fixPipeline, { jobs, attempt: `${attempt} of ${max}`, pushedByOthers });
    let pushed = await publish(ctx, fix.summary);
    if (pushed.still_red && fix.retry) {
      await ctx.task(retryJobs);
      pushed = await publish(ctx, fix.summary);
    }
    if (pushed.sha !== sha || !pushed.still_red) return;
    const question = `The pipeline failed, and I changed nothing: ${fix.summary}`;
    const option = await gate(ctx, question, ['Run the jobs again', 'Retry', 'Wait']);
    if (option === 'Run the jobs again') await ctx.task(retryJobs);
    if (option !== 'Retry') return;
  }
}

/** @param {Context} ctx */
async function onConflict(ctx) {
  await sync(ctx, { target: true });
  await publish(ctx, 'Take in the target branch');
}

/**
 * Opens one follow-up merge request, if the change is the cause.
 * @param {Context} ctx
 * @param {Event} event
 */
async function onRedTarget(ctx, { jobs, mr }) {
  followUp = 0;
  await sync(ctx, { target: true });
  const note = 'Your change is merged, and the target failed.';
  const { summary } = await learnFrom(ctx, fixPipeline, { jobs, note });
  await publish(ctx, summary);
  const description = `The pipeline failed after !${mr} was merged.`;
  followUp = (await ctx.task(openMr, { title: summary, description })).iid;
  if (followUp === null && firstHasEnded) throw new Finished('post_merge_done');
}

/**
 * Runs an agent task, and saves its lesson for later runs if it can.
 * @param {Context} ctx
 * @param {ReturnType<action>} task
 * @param {object} context
 */
async function learnFrom(ctx, task, context) {
  const result = await ctx.task(task, context);
  if (result.lesson?.trim()) await ctx.task(saveLesson, { title: result.lesson }).catch(() => {});
  return result;
}

/**
 * Takes in what others pushed, and gives their commits.
 * @param {Context} ctx
 * @param {{target?: boolean}} [options]
 * @returns {Promise<string[]>}
 */
async function sync(ctx, options = {}) {
  const { incoming, conflicts } = await ctx.task(syncBranch, options);
  if (conflicts.length > 0) await ctx.task(resolveConflict, { conflicts, pushedByOthers: incoming });
  return incoming;
}

/**
 * Pushes, mending what stands in the way.
 * @param {Context} ctx
 * @param {string} message
 * @returns {Promise<{status: 'pushed' | 'unchanged' | 'too_late', sha: string, still_red: boolean}>}
 */
async function publish(ctx, message) {
  for (let fixes = 0; ; fixes++) {
    const { status, sha, detail, still_red } = await ctx.task(push, { message });
    if (['pushed', 'unchanged', 'too_late'].includes(status)) return { status, sha, still_red };
    if (status === 'rejected' || fixes >= MAX_FIXES) {
      await gate(ctx, `The branch could not be pushed (${status}):\n\n${detail}`, ['Retry']);
    }
    if (status === 'conflict') await ctx.task(resolveConflict, { conflicts: detail });
    const jobs = [{ name: 'commit hooks', excerpt: detail }];
    if (status === 'hook_failed') await learnFrom(ctx, fixPipeline, { jobs });
  }
}

/**
 * Asks a person, unless the merge request's story ends first.
 * @param {Context} ctx
 * @param {string} question
 * @param {string[]} options
 * @returns {Promise<string>}
 */
async function gate(ctx, question, options) {
  const asked = ctx.breakpoint({ question, options: [...options, 'Abort'] });
  for (;;) {
    const first = await Promise.race([asked, ctx.task(nextEvent, ENDINGS)]);
    if (first.approved) return first.option;
    if (!first.type || isLast(first)) throw new Finished(first.type ?? 'aborted');
    firstHasEnded = true;
  }
}

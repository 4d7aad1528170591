// Looks after an open merge request until it is merged or closed: reviews, pipelines, conflicts, and a red target.
// Pinard starts it, in the same worktree, when another process returns with its merge request still open.

import { defineTask } from '@a5c-ai/babysitter-sdk';

/** @typedef {import('@a5c-ai/babysitter-sdk').ProcessContext} Context */
/** @typedef {import('@a5c-ai/babysitter-sdk').PinardEvent} Event */
/** @typedef {import('@a5c-ai/babysitter-sdk').ReviewNote} Note */

const MAX_FIXES = 3;
/** Pinard cuts a comment in a prompt to this size too. */
const LONGEST_TEXT = 12_000;
/** How much of a review one task gets: bytes, and threads. */
const BATCH = { bytes: 40_000, threads: 50 };
const MOST_JOBS = 30;
const MOST_COMMITS = 50;
const READING = ['read_issue', 'read_discussion', 'read_upload', 'read_job_log', 'recall'];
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
  'branch_moved',
  'pipeline_recovered',
];
const SUMMARY = { type: 'string', description: 'One line that says what you changed, for the commit' };
const LESSON = {
  type: 'string',
  description: 'Only if this taught you a rule or a trap of the repository that later work will meet: one sentence',
};

// What the tests write is swept away, so that it is not committed.
const SWEEPING = 'git add --all || exit; sh -c "$1"; status=$?; git checkout-index --all --force --index; git clean -ffdq; exit $status';

/** Ends the process from wherever it is. */
class Finished extends Error {}

/** @type {number | null | undefined} Undefined until the target has failed, 0 while that is fixed, null for no MR. */
let followUp;
/** Whether the first merge request's ending has come while the target was being fixed. */
let firstHasEnded = false;
/** @type {string | undefined} What fixing the target taught. It waits for the target to pass. */
let followUpLesson;
/** @type {string[]} What was tried against the pipeline's failures in a row. */
let failedFixes = [];
/** @type {string[]} The latest commits that people have put on the branch or taken off it, a line each. */
let pushedByOthers = [];
/** Whether a person has said to push though the tests fail. That holds until they pass again. */
let mayFail = false;
/** @type {import('@a5c-ai/babysitter-sdk').Inputs} */
let inputs;

/** @type {(event: Event) => boolean} With a follow-up, the first merge request's ending is not the last. */
const isLast = (event) => ENDINGS.includes(event.type) && (followUp ?? event.mr) === event.mr;

/** @type {(id: string, title: string, name: string) => import('@a5c-ai/babysitter-sdk').Task} */
const action = (id, title, name) => defineTask(id, (args) => ({ kind: 'action', title, action: { name, args } }));

/**
 * An agent task. Pinard adds the issue and the merge request to its prompt, and what people have written at gates.
 * @param {string} title
 * @param {import('@a5c-ai/babysitter-sdk').Prompt & {instructions: unknown[]}} prompt
 * @param {object} result The result's `properties`, and which are `required`.
 * @param {{actions?: string[], comments?: number[], diff?: string}} [more] Its other actions, the comments that it is
 *   about, and the command that shows the change.
 */
const agent = (title, { task, instructions, ...details }, result, { actions = [], comments = [], diff } = {}) => ({
  kind: 'agent',
  title,
  agent: {
    prompt: {
      task,
      ...details,
      whatPeopleDidToYourBranch: pushedByOthers,
      originalRequest: inputs.prompt,
      hintFromThePersonWhoHadYouContinue: inputs.hint && quote(inputs.hint),
      testCommand: inputs.testCommand && quote(inputs.testCommand),
      instructions: [
        ...instructions,
        `\`${diff ?? `git diff origin/${inputs.targetBranch}...HEAD`}\` shows your change${diff ? ' at its top' : ''}.`,
        inputs.testStrategy !== 'none' && 'If you change anything, run the tests.',
        'Leave your changes uncommitted in the working tree, and no scratch files: Pinard commits and pushes.',
      ],
    },
    include: { issue: true, mr: true, comments, results: false },
    actions: [...READING, ...actions],
    outputSchema: { type: 'object', ...result },
  },
});

const nextEvent = defineTask('next-event', (types) => ({ kind: 'event', title: 'Tend the MR', event: { types } }));
const queuedEvent = defineTask('queued-event', (types) => ({
  kind: 'event',
  title: 'Look for more news',
  event: { types, timeout: 0 },
}));
const syncBranch = action('sync-branch', 'Bring the branch up to date', 'sync_branch');
const tidy = action('tidy', 'Set aside what is no part of the change', 'tidy');
const checkTests = action('check-tests', 'Check what the change does to the tests', 'check_tests');
const push = action('push', 'Push', 'push');
const reply = action('reply', 'Answer a comment', 'reply');
const note = action('note', 'Comment on the merge request', 'reply');
const comment = action('comment', 'Comment on the issue', 'update_issue');
const notify = action('notify', 'Answer the operator', 'aoc_notify');
const retryJobs = action('retry-jobs', 'Retry the failed jobs', 'retry_jobs');
const openMr = action('open-follow-up', 'Open a follow-up merge request', 'open_mr');
const saveLesson = action('save-lesson', 'Save the lesson, if the pipeline passes', 'save_lesson');
const saveNow = action('save-proven-lesson', 'Save the lesson', 'mem_save');

const addressReview = defineTask('address-review', ({ threads, comments, message }) => {
  const properties = { discussion_id: { type: 'string', enum: threads }, body: { type: 'string' } };
  const replies = { type: 'array', items: { type: 'object', properties, required: ['discussion_id', 'body'] } };
  const prompt = {
    task: message
      ? 'Someone has written to you about your merge request. Do what they ask, or explain why not. If that needs ' +
        'an answer, give one reply, with discussion_id: issue.'
      : 'People have reviewed your merge request. Deal with the comments that are marked NEW below, each in the ' +
        'light of its whole thread: do what it asks, or explain why not. Give one reply for each of their threads ' +
        'that needs one. The other threads are there for context.',
    message,
    instructions: [
      'A comment that asks for nothing needs no change and no reply.',
      'Pinard posts your replies after it has pushed. Say in them what you did, or why not.',
      'If the title or the description of the merge request is no longer true, fix it with update_mr.',
    ],
  };
  const actions = ['update_mr', 'retry_jobs', 'update_issue', 'create_issue'];
  const result = { properties: { summary: SUMMARY, replies, lesson: LESSON }, required: ['replies'] };
  return agent('Address the review', prompt, result, { actions, comments });
});

const fixPipeline = defineTask('fix-pipeline', ({ situation, jobs, tried, merged, refusal, message }) => {
  if (refusal) {
    const prompt = {
      task:
        'Your latest work could not be committed or pushed. Fix what was refused: the files, the commit message, ' +
        'or both. Do not weaken, remove or skip a hook.',
      commitMessage: quote(message),
      refusal: quote(refusal),
      instructions: ['`git diff HEAD` shows what is not committed yet.', 'To change the commit message, give a title.'],
    };
    const title = { type: 'string', description: 'The commit message to use, if it has to change' };
    const summary = { type: 'string', description: 'What the cause was, and what you did' };
    return agent('Fix what was refused', prompt, { properties: { summary, title, lesson: LESSON }, required: ['summary'] });
  }
  const prompt = {
    task: `${situation} Find the cause and fix it. Do not weaken or skip a check.`,
    failedJobs: describe(jobs),
    fixesThatWereNotEnough: tried,
    instructions: [
      'read_job_log gives the lines that an excerpt leaves out. The CI configuration says how to run a job here.',
      'If the change is not the cause, change nothing, and give the cause as the summary, which people are then told.',
      !merged && 'Set retry if the job may pass by itself, as after a network error.',
    ],
  };
  if (merged) {
    const diff = `git log --patch --first-parent ${merged}`;
    return agent('Fix the target', prompt, { properties: { summary: SUMMARY, lesson: LESSON }, required: ['summary'] }, { diff });
  }
  const retry = { type: 'boolean', description: 'True if running the jobs again should be enough' };
  const result = { properties: { summary: SUMMARY, retry, lesson: LESSON }, required: ['summary'] };
  return agent('Fix the pipeline', prompt, result, { actions: ['update_mr'] });
});

const runTests = defineTask('run-tests', (command) => ({
  kind: 'shell',
  title: 'Run the tests',
  shell: { command: 'sh', args: ['-c', SWEEPING, 'tests', command] },
}));

const fixTests = defineTask('fix-tests', ({ failure }) => {
  const prompt = {
    task: 'The test command fails after your latest work, which is not pushed yet. Find the cause and fix it. Do not weaken or skip a test.',
    failure: quote(failure),
    instructions: ['`git diff HEAD` shows what is not committed yet.', 'If that is not the cause, change nothing and say so.'],
  };
  const summary = { type: 'string', description: 'What the cause was, and what you did' };
  return agent('Fix what failed', prompt, { properties: { summary }, required: ['summary'] });
});

const resolveConflict = defineTask('resolve-conflict', ({ conflicts }) => {
  const prompt = {
    task:
      "Taking other people's commits into your branch has left conflicts. Resolve them so that both sides keep " +
      'their intent.',
    conflicts: quote(conflicts),
    instructions: [
      '`git status` shows the merge that is under way, and `git log --merge -p` what each side did.',
      'Leave no conflict marker, and do not abort the merge. A file that git could not merge at all says how to choose.',
    ],
  };
  return agent('Resolve a conflict', prompt, { properties: { summary: SUMMARY }, required: ['summary'] });
});

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} given
 * @param {Context} ctx
 */
export async function process(given, ctx) {
  inputs = given;
  try {
    for (;;) {
      /** @type {Event} */
      const event = await ctx.task(nextEvent, [...WORK, ...NEWS, ...ENDINGS]);
      if (isLast(event)) return { status: event.type };
      if (event.type === 'review_comment') await onReview(ctx, event);
      if (event.type === 'issues_comment') await onMessages(ctx, event);
      if (event.type === 'pipeline_failed') await onFailure(ctx, event);
      if (event.type === 'merge_conflict') await onConflict(ctx);
      if (event.type === 'main_pipeline_failed' && followUp === undefined) await onRedTarget(ctx, event);
      if (event.type === 'main_pipeline_passed' && event.mr === followUp) await learn(ctx, followUpLesson, saveNow);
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
async function onReview(ctx, { notes = [] }) {
  for (const [number, batch] of batches(notes).entries()) {
    if (number > 0) heedEnding(await ctx.task(queuedEvent, ENDINGS));
    const threads = [...new Set(batch.map((note) => note.discussion_id))];
    const comments = batch.map((note) => note.note_id);
    for (const answer of await address(ctx, { threads, comments })) await ctx.task(reply, answer);
  }
}

/**
 * Divides new comments among tasks, and keeps those of a thread together where they fit.
 * @param {Note[]} notes
 */
function batches(notes) {
  /** @type {Note[][]} */
  const all = [];
  let [bytes, fresh, threads] = [Infinity, 0, 0];
  for (const thread of Map.groupBy(notes, (note) => note.discussion_id).values()) {
    for (const [place, note] of thread.entries()) {
      // With its first new comment a thread brings its heading, its hunk and its past.
      const size = sizeOf(note.body) + (place > 0 ? 0 : (note.file ? 1100 : 100) + note.earlier_bytes);
      // A long past alone is no reason to answer a thread twice.
      const isFull = place === 0 ? bytes + size > BATCH.bytes || threads === BATCH.threads : fresh + size > BATCH.bytes;
      if (isFull) {
        all.push([]);
        [bytes, fresh, threads] = [0, 0, 0];
      }
      all[all.length - 1].push(note);
      [bytes, fresh, threads] = [bytes + size, fresh + sizeOf(note.body), threads + (place === 0 ? 1 : 0)];
    }
  }
  return all;
}

/**
 * About how many bytes a comment takes in a prompt. A letter outside ASCII has up to three.
 * @param {string} text
 */
function sizeOf(text) {
  return Math.min(text.slice(0, LONGEST_TEXT).replace(/[\u0080-\uffff]/g, '...').length, LONGEST_TEXT) + 50;
}

/**
 * Comments on the issue, and operators' messages, which have no issue. Those that are queued go to one task.
 * @param {Context} ctx
 * @param {Event} first
 */
async function onMessages(ctx, first) {
  const events = [first];
  while (events.length < BATCH.threads && events.reduce((sum, { body = '' }) => sum + sizeOf(body), 0) < BATCH.bytes) {
    const next = await ctx.task(queuedEvent, ['issues_comment']);
    if (next.type === 'timeout') break;
    events.push(next);
  }
  for (const [isOnTheIssue, group] of Map.groupBy(events, (event) => Boolean(event.iid))) {
    // An operator's message is nowhere else to be read, so it is not cut.
    const limit = isOnTheIssue ? LONGEST_TEXT : Infinity;
    const message = group.map(({ author, body = '', edited }) => {
      const rest = body.length > limit ? '\nread_discussion with on: "issue" has all of it.' : '';
      return `${author} ${edited ? 'has edited a comment, which now reads' : 'wrote'}:\n${quote(body, limit)}${rest}`;
    });
    for (const { body } of await address(ctx, { threads: ['issue'], message: message.join('\n\n') })) {
      await (isOnTheIssue ? ctx.task(comment, { comment: body }) : ctx.task(notify, { message: body }));
    }
  }
}

/**
 * Has comments dealt with, pushes what came of it, and gives the replies to post.
 * @param {Context} ctx
 * @param {object} about
 */
async function address(ctx, about) {
  await sync(ctx);
  /** @type {{summary?: string, replies: {discussion_id: string, body: string}[], lesson?: string}} */
  const { summary, replies, lesson } = await ctx.task(addressReview, about);
  const { status, sha, checked } = await publish(ctx, summary || 'Address the review', { tested: true });
  if (status !== 'too_late' && checked?.isWorrying) await tell(ctx, `I have pushed ${sha.slice(0, 8)}.`, checked.report);
  const tooLate = status === 'too_late';
  if (!tooLate) await learn(ctx, lesson);
  const caveat = tooLate ? '\n\n**The merge request had ended, so this change was not pushed.**' : '';
  return replies.filter(({ body }) => body.trim()).map(({ discussion_id, body }) => ({ discussion_id, body: body + caveat }));
}

/**
 * @param {Context} ctx
 * @param {Event} event
 */
async function onFailure(ctx, { jobs, attempt, max, sha, train }) {
  // A train tests the change together with the target, so that is where its failure shows.
  await sync(ctx, train ? { target: true } : {});
  const situation = `The ${train ? "merge train's " : ''}pipeline of your merge request has failed (failure ${attempt} of ${max}; at ${max} in a row, Pinard gives up).`;
  if (attempt === 1) failedFixes = [];
  for (;;) {
    const fix = await ctx.task(fixPipeline, { situation, jobs, tried: failedFixes });
    failedFixes = [...failedFixes, fix.summary].slice(-MAX_FIXES);
    let pushed = await publish(ctx, fix.summary, { tested: true });
    if (pushed.status === 'pushed' || pushed.checked?.isWorrying) await tell(ctx, `I have pushed ${pushed.sha.slice(0, 8)} to fix the pipeline: ${fix.summary}`, pushed.checked?.report);
    if (pushed.still_red && fix.retry) {
      await ctx.task(retryJobs);
      pushed = await publish(ctx, fix.summary);
    }
    if (pushed.sha !== sha || !pushed.still_red) return learn(ctx, pushed.status === 'too_late' ? '' : fix.lesson);
    const question = `The pipeline failed, and I changed nothing: ${fix.summary}`;
    const { option } = await gate(ctx, question, ['Run the jobs again', 'Retry', 'Wait'], ['pipeline_recovered']);
    if (option === 'Run the jobs again') await ctx.task(retryJobs);
    if (option !== 'Retry') return;
  }
}

/** @param {Context} ctx */
async function onConflict(ctx) {
  // An agent that aborts the merge leaves the branch as it was, and the forge would report no new conflict.
  for (let tries = 1; ; tries++) {
    const wasInConflict = await sync(ctx, { target: true });
    const { status } = await publish(ctx, 'Take in the target branch');
    if (!wasInConflict || status !== 'unchanged') return;
    if (tries % MAX_FIXES === 0) await gate(ctx, `The target branch is not taken in after ${tries} tries.`, ['Retry']);
  }
}

/**
 * Opens one follow-up merge request, if the change is the cause.
 * @param {Context} ctx
 * @param {Event} event
 */
async function onRedTarget(ctx, { jobs, mr, sha, iid }) {
  followUp = 0;
  await sync(ctx, { target: true });
  const situation =
    'Your merge request is merged, and the pipeline of the target branch has failed. You are on a new branch from ' +
    'the target, and what you change becomes a follow-up merge request.';
  const { summary, lesson } = await ctx.task(fixPipeline, { situation, jobs, merged: sha });
  followUpLesson = lesson;
  const { checked } = await publish(ctx, summary, { tested: true });
  const description = `The pipeline failed after !${mr} was merged.`;
  followUp = (await ctx.task(openMr, { title: summary, description, evidence: checked?.report })).iid;
  if (followUp !== null) return;
  const finding = `I opened no follow-up to !${mr}, since I found nothing to change: ${summary}`;
  await (iid ? ctx.task(comment, { comment: finding }) : ctx.task(notify, { message: finding })).catch(() => {});
  if (firstHasEnded) throw new Finished('post_merge_done');
}

/**
 * Saves a lesson for later runs, if it can.
 * @param {Context} ctx
 * @param {string | undefined} lesson
 */
async function learn(ctx, lesson, save = saveLesson) {
  if (lesson?.trim()) await ctx.task(save, { title: lesson }).catch(() => {});
}

/**
 * Takes in what others pushed, and says whether that led to a conflict.
 * @param {Context} ctx
 * @param {{target?: boolean}} [options]
 */
async function sync(ctx, options = {}) {
  const { incoming, conflicts } = await ctx.task(syncBranch, options).catch(async () => {
    // A hook may have refused the commit of a merge. Any other cause comes up again.
    await publish(ctx, 'Take in what others pushed');
    return ctx.task(syncBranch, options);
  });
  noteCommits(incoming);
  if (conflicts.length > 0) await ctx.task(resolveConflict, { conflicts: conflicts.join('\n') });
  return conflicts.length > 0;
}

/** @param {string[]} commits */
function noteCommits(commits) {
  pushedByOthers = [...new Set([...pushedByOthers, ...commits.filter(Boolean)])].slice(-MOST_COMMITS);
}

/**
 * Runs the tests on what is not pushed yet, and has them fixed a few times before it asks a person.
 * @param {Context} ctx
 * @returns {Promise<{report: string, isWorrying: boolean} | undefined>} Nothing if there is nothing to push yet.
 */
async function test(ctx) {
  const command = inputs.testStrategy === 'none' ? '' : inputs.testCommand;
  let passed = true;
  for (let fixes = 0; command; fixes++) {
    // What stands in the way comes up again in the push.
    const { ready, changed } = await ctx.task(tidy);
    if (!ready || !changed) return undefined;
    const { success, exitCode, stdout, stderr } = await ctx.task(runTests, command);
    [passed, mayFail] = [success, mayFail && !success];
    if (success || mayFail) break;
    if (fixes > 0 && fixes % MAX_FIXES === 0) {
      const { option, withdrawn } = await gate(ctx, `The tests still fail after ${fixes} fixes, so I have not pushed.`, ['Retry', 'Skip tests']);
      if (withdrawn) await sync(ctx);
      mayFail = option === 'Skip tests';
      if (mayFail) break;
      if (withdrawn) continue;
    }
    await ctx.task(fixTests, { failure: `It ended with exit code ${exitCode}.\n${stdout}\n${stderr}` });
  }
  const { report, deleted, skipped } = await ctx.task(checkTests, { command, passed });
  return { report, isWorrying: !passed || deleted.length + skipped.length > 0 };
}

/**
 * Says something on the merge request, if it can.
 * @param {Context} ctx
 * @param {string} words
 * @param {string} [report]
 */
async function tell(ctx, words, report = '') {
  await ctx.task(note, { body: words, evidence: report }).catch(() => {});
}

/**
 * Pushes, fixing what stands in the way.
 * @param {Context} ctx
 * @param {string} message
 * @param {{tested?: boolean}} [options] Whether the tests have to pass first.
 * @returns {Promise<{status: string, sha: string, still_red: boolean, checked?: {report: string, isWorrying: boolean}}>}
 *   The status is pushed, unchanged or too_late.
 */
async function publish(ctx, message, { tested = false } = {}) {
  let repair;
  let reword = false;
  for (let fixes = 0; ; fixes++) {
    const checked = tested ? await test(ctx) : undefined;
    /** @type {{status: string, sha: string, detail: string, still_red: boolean}} */
    const { status, sha, detail, still_red } = await ctx.task(push, { message, reword });
    if (status === 'pushed' || status === 'unchanged') noteCommits(detail.split('\n'));
    if (status === 'pushed') await learn(ctx, repair?.lesson);
    if (['pushed', 'unchanged', 'too_late'].includes(status)) return { status, sha, still_red, checked };
    repair = undefined;
    // The refused commit may be a merge, or an agent's own, which a new message alone would not change.
    reword ||= status === 'rejected' && /commit message/i.test(detail);
    if (status === 'rejected' || fixes >= MAX_FIXES) {
      // A hook can print anything of this machine's.
      const shown = status === 'hook_failed' ? "The run's page on the dashboard has the reason." : detail;
      const { response, withdrawn } = await gate(ctx, `The branch could not be pushed (${status}):\n\n${shown}`, ['Retry']);
      if (withdrawn) continue;
      // With no words for an agent, the person has fixed the cause themselves.
      if (status === 'rejected' && !response.trim()) continue;
    }
    if (status === 'conflict') {
      await ctx.task(resolveConflict, { conflicts: detail });
    } else {
      repair = await ctx.task(fixPipeline, { refusal: detail || status, message });
      reword ||= status === 'rejected';
      message = repair.title?.trim() || message;
    }
  }
}

/**
 * Asks a person about the branch as it is. The question is withdrawn if they push instead, or the merge request ends.
 * @param {Context} ctx
 * @param {string} question
 * @param {string[]} options
 * @param {string[]} [settledBy] Other events that make it needless.
 * @returns {Promise<{option: string, response: string, withdrawn?: boolean}>}
 */
async function gate(ctx, question, options, settledBy = []) {
  const asked = ctx.breakpoint({ question, options: [...options, 'Abort'] });
  for (;;) {
    const first = await Promise.race([asked, ctx.task(nextEvent, [...ENDINGS, 'branch_moved', ...settledBy])]);
    if (first.approved) return first;
    if (!first.type) throw new Finished('aborted');
    if (!ENDINGS.includes(first.type)) {
      const notice = `${first.message}, so I withdraw my question and go on.`;
      if (first.iid) await ctx.task(comment, { comment: notice }).catch(() => {});
      return { option: '', response: '', withdrawn: true };
    }
    heedEnding(first);
  }
}

/** @param {Event} event One that was taken from the inbox in the middle of other work. */
function heedEnding(event) {
  if (isLast(event)) throw new Finished(event.type);
  firstHasEnded ||= ENDINGS.includes(event.type);
}

/** @param {import('@a5c-ai/babysitter-sdk').FailedJob[]} jobs */
function describe(jobs) {
  const shown = jobs.slice(0, MOST_JOBS).map(({ id, name, failure_reason, excerpt }) => {
    const heading = `${id ? `Job ${id}, ` : ''}${JSON.stringify(name)}: ${failure_reason}`;
    return excerpt ? `${heading}\n${quote(excerpt, Infinity)}` : heading;
  });
  return [...shown, jobs.length > MOST_JOBS ? `And ${jobs.length - MOST_JOBS} more.` : ''].join('\n\n');
}

/**
 * A text in a fence that it cannot close. Of a long one, the start and the end.
 * @param {string} text
 */
function quote(text, limit = LONGEST_TEXT) {
  const half = limit / 2;
  const shown = text.length > limit ? `${text.slice(0, half)}\n[... cut ...]\n${text.slice(-half)}` : text;
  const fence = '`'.repeat((shown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1);
  return `${fence}\n${shown.toWellFormed().trimEnd()}\n${fence}`;
}

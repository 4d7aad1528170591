// From an issue, or a prompt, to an open merge request. When this returns, Pinard hands that to tend.js.
//
// Code decides what happens next. A model works only inside the agent tasks, and each has a typed result.

import { defineTask } from '@a5c-ai/babysitter-sdk';

/** @typedef {import('@a5c-ai/babysitter-sdk').ProcessContext} Context */
/** @typedef {import('@a5c-ai/babysitter-sdk').Inputs} Inputs */

/**
 * What every task is told of the work.
 * @typedef {object} Work
 * @property {string} [prompt] What an operator, or an approver's comment, asked for.
 * @property {boolean} [mayAnswer] That comment may turn out to want only words.
 * @property {string[]} answers The questions that were asked, each with its answer.
 * @property {string} [testCommand]
 * @property {string} [change] What the implementation says of itself.
 */

const MAX_FIXES = 3;
const LONGEST_TEXT = 12_000;
const LONGEST_DIFF = 60_000;
const NOT_RUN = { success: false, exitCode: 0, stdout: '', stderr: '' };
const READING = ['read_issue', 'read_discussion', 'read_upload', 'recall'];
const LEAVE_GIT = 'Leave your changes uncommitted in the working tree: Pinard commits, pushes and opens the merge request.';
const LESSON = {
  type: 'string',
  description: 'Only if this taught you a rule or a trap of the repository that later work will meet: one sentence',
};

/**
 * An agent task. Pinard adds the issue to its prompt, and what people have written at gates.
 * @param {string} title
 * @param {Work} work
 * @param {import('@a5c-ai/babysitter-sdk').Prompt} prompt
 * @param {object} result The result's `properties`, and which are `required`.
 * @param {{actions: string[], readOnly?: boolean}} [tools]
 */
const agent = (title, work, { task, ...details }, result, tools = { actions: READING }) => ({
  kind: 'agent',
  title,
  agent: {
    prompt: {
      task,
      request: work.prompt,
      answersToYourQuestions: work.answers.join('\n\n'),
      yourChangeSoFar: work.change && `\`git diff HEAD\` shows what is uncommitted. In your words:\n${quote(work.change)}`,
      testCommand: work.testCommand && quote(work.testCommand),
      ...details,
    },
    include: { issue: true, results: false },
    outputSchema: { type: 'object', ...result },
    ...tools,
  },
});

const fetchIssue = defineTask('fetch-issue', () => ({
  kind: 'action',
  title: 'Read the issue',
  action: { name: 'read_issue' },
}));

const analyzeWork = defineTask('analyze-work', (/** @type {Work} */ work) =>
  agent(
    'Plan the change',
    work,
    {
      task: 'Read the issue or request below and the code that it concerns, and decide what to do. Change no file.',
      instructions: [
        'Choose "change" if you can do the work, and give the plan as the summary. A fresh agent carries it out with ' +
          'only the request and your plan, so name the files, the approach and the tests to add.',
        'Choose "question" only if you cannot go on without an answer. The summary is the question, and is posted ' +
          'for a person as it is.',
        'Choose "no_change" if nothing needs changing. The summary is your finding, and is posted as it is.',
        work.mayAnswer && 'Choose "answer" if the request wants only an answer, and give that as the summary.',
        !work.testCommand &&
          'Find the command that runs the tests, in the README, the build files or the CI configuration. Pinard ' +
            'runs it in this folder after the change and goes by its exit code, so include any step that installs ' +
            'what it needs.',
      ],
    },
    {
      properties: {
        outcome: { type: 'string', enum: ['change', 'question', 'no_change', ...(work.mayAnswer ? ['answer'] : [])] },
        summary: { type: 'string' },
        testCommand: { type: 'string', description: "The shell command that runs the project's tests, if it has any" },
      },
      required: ['outcome', 'summary'],
    },
    { actions: READING, readOnly: true },
  ),
);

const implement = defineTask('implement', ({ work, plan, template }) =>
  agent(
    'Make the change',
    work,
    {
      task:
        'Make the change that the issue or request below asks for, with tests, in the style of the code around it. ' +
        'Follow the plan, unless the code shows it to be wrong.',
      plan: quote(plan),
      mergeRequestTemplate: template && quote(template),
      instructions: [
        'Install what the project needs, and run its tests before you finish.',
        'Remove your scratch files: whatever git does not ignore is committed. A file that planning has left is ' +
          'deleted unless you change it or `git add -f` it.',
        LEAVE_GIT,
        'Write the title as the commits in `git log` are written.',
        template && 'Give the template, filled in, as the summary.',
      ],
    },
    {
      properties: {
        title: { type: 'string', description: 'One line, for the commit and the merge request' },
        summary: { type: 'string', description: 'For reviewers: what changed and why, in Markdown' },
      },
      required: ['title', 'summary'],
    },
    { actions: [...READING, 'update_issue', 'create_issue', 'aoc_notify'] },
  ),
);

const tidy = defineTask('tidy', () => ({ kind: 'action', title: 'Set aside what is no part of the change', action: { name: 'tidy' } }));

// In a worktree, what the tests write is swept away, so that it is not committed.
const SWEEPING = 'git add --all || exit; sh -c "$1"; status=$?; git checkout-index --all --force --index; git clean -ffdq; exit $status';

const runTests = defineTask('run-tests', ({ command, sweep }) => ({
  kind: 'shell',
  title: 'Run the tests',
  shell: sweep ? { command: 'sh', args: ['-c', SWEEPING, 'tests', command] } : { command },
}));

const fixTests = defineTask('fix-tests', ({ work, failure, tried, refusal, title }) => {
  const properties = { summary: { type: 'string', description: 'What the cause was, and what you did' }, lesson: LESSON };
  if (refusal) {
    const message = { type: 'string', description: 'The commit message to use, if it has to change' };
    const prompt = {
      task:
        'Your change could not be committed or pushed. Fix what was refused: the files, the commit message, or ' +
        'both. Do not weaken, remove or skip a hook.',
      commitMessage: title && quote(title),
      refusal: quote(refusal),
      instructions: [LEAVE_GIT, "To change the commit message, give a title. Its first line is the merge request's too."],
    };
    return agent('Fix what was refused', work, prompt, { properties: { ...properties, title: message }, required: ['summary'] });
  }
  const prompt = {
    task: 'The test command fails after your change. Find the cause and fix it. Do not weaken or skip a test.',
    failure,
    fixesThatWereNotEnough: tried,
    instructions: [
      'Run the command yourself, to see all its output and to check your fix.',
      'If it fails without your change too, and for a cause that has nothing to do with it, change nothing and say so.',
      LEAVE_GIT,
    ],
  };
  return agent('Fix what failed', work, prompt, { properties, required: ['summary'] });
});

const readDiff = defineTask('read-diff', (target) => ({
  kind: 'shell',
  title: 'Read the change',
  shell: { command: 'sh', args: ['-c', 'git diff --no-ext-diff --cached "$(git merge-base "origin/$1" HEAD)"', 'diff', target] },
}));

// It is told nothing of the plan, or of what the change says of itself.
const reviewChange = defineTask('review-change', ({ work, diff }) => {
  const prompt = {
    task:
      'Another agent has made the change below for the issue or request below. Review it as a demanding colleague ' +
      'would: read the code around it, and change no file.',
    instructions: [
      'Look for what was asked and is missing, what is wrong, what was not asked for, and tests that would pass without the fix.',
      'Report only what has to change before a person reviews it. No findings is a fine result.',
    ],
    diff: quote(diff, LONGEST_DIFF),
  };
  const properties = { file: { type: 'string' }, line: { type: 'integer' }, problem: { type: 'string' } };
  const findings = { type: 'array', items: { type: 'object', properties, required: ['problem'] } };
  const result = { properties: { findings }, required: ['findings'] };
  return agent('Review the change', { ...work, change: '' }, prompt, result, { actions: READING, readOnly: true });
});

const fixFindings = defineTask('fix-findings', ({ work, findings }) => {
  const prompt = {
    task: 'A reviewer has read your change. Fix each finding that is right, and leave any that is wrong.',
    findings,
    instructions: ['Run the tests before you finish.', LEAVE_GIT],
  };
  const summary = { type: 'string', description: 'Only if your words on the change are no longer true: all of them, rewritten' };
  return agent('Fix what the review found', work, prompt, { properties: { summary } });
});

const checkTests = defineTask('check-tests', (args) => ({
  kind: 'action',
  title: 'Check what the tests prove',
  action: { name: 'check_tests', args },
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
  const runsTests = inputs.testStrategy !== 'none';
  /** @type {Work} */
  const work = { prompt: inputs.prompt, answers: [], testCommand: runsTests ? inputs.testCommand : '' };
  if (inputs.prompt && inputs.requester) work.mayAnswer = true;

  let plan = await ctx.task(analyzeWork, work);
  while (plan.outcome === 'question') {
    const answer = await ask(ctx, issue, plan.summary);
    if (answer === null) return { status: 'aborted' };
    work.answers.push(`You asked:\n${quote(plan.summary)}\nThe answer:\n${quote(answer)}`);
    plan = await ctx.task(analyzeWork, work);
  }
  if (plan.outcome === 'no_change') return noChange(ctx, issue, plan.summary);
  if (plan.outcome === 'answer') {
    await ctx.task(comment, { comment: plan.summary });
    return { status: 'answered', answer: plan.summary };
  }
  if (runsTests) work.testCommand ||= plan.testCommand;

  const change = await ctx.task(implement, { work, plan: plan.summary, template: inputs.mrTemplate });
  work.change = change.summary;
  let tests = work.testCommand ? await test(ctx, inputs, work) : 'not run';
  if (tests !== 'aborted' && !inputs.repo && !issue) return { status: 'changed', ...change, tests };
  if (tests !== 'aborted' && String(inputs.autoReview) !== 'false' && (await review(ctx, inputs, work)) && tests === 'passed') {
    tests = await test(ctx, inputs, work);
  }

  let { title } = change;
  let repair;
  let reword = false;
  for (let fixes = 0; tests !== 'aborted'; fixes++) {
    const { report } = await ctx.task(checkTests, { command: work.testCommand, passed: tests === 'passed', prove: true });
    /** @type {{status: string, detail: string, iid: number | null, url: string | null}} */
    const mr = await ctx.task(openMr, { title, description: work.change, evidence: report, reword });
    if (mr.iid) {
      await learn(ctx, inputs, repair);
      // tend.js gets the test command from here, if the settings name none.
      return { status: 'opened', mr: mr.iid, url: mr.url, testCommand: work.testCommand };
    }
    if (mr.status === 'unchanged' || mr.status === 'pushed') return noChange(ctx, issue, change.summary);
    repair = undefined;
    // The refused commit may be one that an agent made, which neither a new title nor a further commit would change.
    reword ||= mr.status === 'rejected' && /commit message/i.test(mr.detail);
    if (!['hook_failed', 'conflict'].includes(mr.status) || fixes >= MAX_FIXES) {
      // A hook can print anything of this machine's.
      const detail = mr.status === 'hook_failed' ? "The run's page on the dashboard has the reason." : mr.detail;
      const question = `The branch could not be pushed (${mr.status}):\n\n${detail}`;
      const { approved, response } = await ctx.breakpoint({ question, options: ['Retry', 'Abort'] });
      if (!approved) break;
      // With no words for an agent, the person has fixed the cause themselves.
      if (!response.trim()) continue;
    }
    const fix = await ctx.task(fixTests, { work, refusal: mr.detail || mr.status, title });
    reword ||= mr.status === 'rejected';
    [repair, title] = [fix, fix.title?.trim() || title];
    if (tests === 'passed') tests = await test(ctx, inputs, work);
  }
  return { status: 'aborted' };
}

/**
 * Runs the tests, and has them fixed a few times before it asks a person.
 * @param {Context} ctx
 * @param {Inputs} inputs
 * @param {Work} work
 * @returns {Promise<'passed' | 'failing' | 'aborted'>}
 */
async function test(ctx, inputs, work) {
  const command = work.testCommand;
  /** @type {{summary: string, lesson?: string}[]} */
  const fixes = [];
  for (;;) {
    const tidied = inputs.repo ? await ctx.task(tidy) : { ready: true };
    const refusal = tidied.ready ? '' : tidied.detail;
    const { success, exitCode, stdout, stderr } = refusal ? NOT_RUN : await ctx.task(runTests, { command, sweep: Boolean(inputs.repo) });
    if (success) {
      await learn(ctx, inputs, fixes.at(-1));
      return 'passed';
    }
    if (fixes.length > 0 && fixes.length % MAX_FIXES === 0) {
      const question = refusal || `The tests still fail after ${fixes.length} fixes.`;
      const { option } = await ctx.breakpoint({ question, options: ['Retry', 'Skip tests', 'Abort'] });
      if (option !== 'Retry') return option === 'Abort' ? 'aborted' : 'failing';
    }
    const output = [stdout && `Its output:\n${quote(stdout)}`, stderr && `Its errors:\n${quote(stderr)}`];
    const failure = [`It ended with exit code ${exitCode}.`, ...output].filter(Boolean).join('\n');
    fixes.push(await ctx.task(fixTests, { work, failure, refusal, tried: fixes.slice(-MAX_FIXES).map((fix) => fix.summary) }));
  }
}

/**
 * Has a fresh agent review the change, and what it finds fixed once. Says whether there was anything.
 * @param {Context} ctx
 * @param {Inputs} inputs
 * @param {Work} work
 */
async function review(ctx, inputs, work) {
  if (!work.testCommand) await ctx.task(tidy);
  const { stdout: diff } = await ctx.task(readDiff, inputs.targetBranch);
  const { findings } = diff ? await ctx.task(reviewChange, { work, diff }) : { findings: [] };
  if (findings.length === 0) return false;
  work.change = (await ctx.task(fixFindings, { work, findings })).summary?.trim() || work.change;
  return true;
}

/**
 * Saves the lesson of the fix that has just worked, if it can. Under `aoc run` there is no memory.
 * @param {Context} ctx
 * @param {Inputs} inputs
 * @param {{lesson?: string}} [fix]
 */
async function learn(ctx, inputs, fix) {
  if (fix?.lesson?.trim() && inputs.repo) await ctx.task(saveLesson, { title: fix.lesson }).catch(() => {});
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
    const asked = await ctx.task(comment, { comment: question, question: true });
    // What was written before the question is worth reading, but does not answer it. An operator's message has no note.
    /** @type {(event: import('@a5c-ai/babysitter-sdk').PinardEvent) => boolean} */
    const isEarlier = ({ note_id, timestamp }) => (note_id ?? Infinity) < asked.note_id || Date.parse(timestamp) < askedAt;
    const heard = [];
    do heard.push(await ctx.task(awaitAnswer));
    while (isEarlier(heard[heard.length - 1]));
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

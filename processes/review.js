// Reviews a change, and changes nothing. With an issue, the review is posted there.
//
// Inputs: `branch`, the branch to review (by default the working tree), `base`, what it is compared with (by default
// the target branch, or else HEAD), and `prompt`, what to look for.

import { defineTask } from '@a5c-ai/babysitter-sdk';

const MAX_DIFF = 60_000;

// A name is taken as it is or, as in a vendangeur's worktree, as a remote branch. New files count as changes.
const DIFF = `
commit() { git rev-parse -q --verify --end-of-options "$1^{commit}" || git rev-parse --verify "origin/$1^{commit}"; }
base=$(commit "$1") && head=$(commit "\${2:-HEAD}") && fork=$(git merge-base "$base" "$head") || exit
[ -z "$2" ] || exec git diff "$fork" "$head"
git diff "$fork" && git ls-files --others --exclude-standard | sed 's/^/New file: /'`;

const readDiff = defineTask('read-diff', ({ base, branch }) => ({
  kind: 'shell',
  title: 'Read the change',
  shell: { command: 'sh', args: ['-c', DIFF, 'diff', base, branch] },
}));

const review = defineTask('review', ({ base, branch, focus, diff }) => ({
  kind: 'agent',
  title: 'Review the change',
  agent: {
    prompt: {
      task: 'Review this change for faults, risks and missing tests. Read the code around it, and change no file.',
      lookFor: focus,
      instructions: [
        branch
          ? `The change is what ${branch} adds to ${base}. It is not checked out: read its files with git show, under ` +
            'that name or with origin/ before it.'
          : `The change is what the working tree adds to ${base}. Read each new file, which the diff only names.`,
        'Report only what you are sure of, the most serious first, each with its line in the new file.',
        'Choose request_changes only for a finding that has to be fixed before a merge.',
      ],
      diff,
    },
    include: { issue: true, results: false },
    actions: ['read_issue', 'read_discussion', 'read_upload', 'recall'],
    readOnly: true,
    outputSchema: {
      type: 'object',
      properties: {
        verdict: { type: 'string', enum: ['approve', 'request_changes'] },
        summary: { type: 'string' },
        findings: {
          type: 'array',
          items: {
            type: 'object',
            properties: { file: { type: 'string' }, line: { type: 'integer' }, problem: { type: 'string' } },
            required: ['file', 'problem'],
          },
        },
      },
      required: ['verdict', 'summary', 'findings'],
    },
  },
}));

const post = defineTask('post-review', (comment) => ({
  kind: 'action',
  title: 'Post the review',
  action: { name: 'update_issue', args: { comment } },
}));

/**
 * @param {import('@a5c-ai/babysitter-sdk').Inputs} inputs
 * @param {import('@a5c-ai/babysitter-sdk').ProcessContext} ctx
 */
export async function process(inputs, ctx) {
  const range = { base: inputs.base || inputs.targetBranch || 'HEAD', branch: inputs.branch || '' };
  const { success, stdout: diff, stderr } = await ctx.task(readDiff, range);
  if (!success) throw new Error(`there is no change to read; check the inputs base and branch: ${stderr.trim()}`);
  if (!diff) return { verdict: 'no_change', summary: `Nothing differs from ${range.base}.`, findings: [] };

  const shown = diff.length > MAX_DIFF ? `${diff.slice(0, MAX_DIFF).toWellFormed()}\n[Cut short: git diff gives the rest.]` : diff;
  /** @type {{verdict: string, summary: string, findings: {file: string, line?: number, problem: string}[]}} */
  const result = await ctx.task(review, { ...range, focus: inputs.prompt, diff: shown });
  if (inputs.issueId) {
    const findings = result.findings.map(({ file, line, problem }) => `- \`${file}${line ? `:${line}` : ''}\`: ${problem}`);
    await ctx.task(post, [result.summary, '', ...findings].join('\n'));
  }
  return result;
}

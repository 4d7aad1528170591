// What is measured. Each function does its work once, checks the outcome, and gives the milliseconds that it took.

import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { performance } from 'node:perf_hooks';

import sdk from '@a5c-ai/babysitter-sdk';

/** What a dry run makes of the task's schema. */
const RESULT = { score: 100 };

/** @param {string} id */
const journalOf = (id) => path.join('runs', id, 'journal.jsonl');

/**
 * Appends what that run's journal holds to a new file, in as many pieces as it had steps, with a sync after each.
 * @param {string} id
 * @param {number} steps
 */
export function rawSyncs(id, steps) {
  const bytes = fs.readFileSync(journalOf(id));
  const size = Math.floor(bytes.length / steps);
  const file = fs.openSync(path.join('runs', `${id}.raw`), 'ax');
  const start = performance.now();
  for (let step = 0; step < steps; step++) {
    fs.writeSync(file, bytes, step * size, size);
    fs.fdatasyncSync(file);
  }
  const time = performance.now() - start;
  fs.closeSync(file);
  return time;
}

/**
 * The whole of `aoc run`, from its start to its exit.
 * @param {string} aoc
 * @param {string} id
 * @param {number} steps
 */
export function ourRun(aoc, id, steps) {
  const args = ['run', 'steps.js', '--dry-run', '--runs-dir', 'runs', '--run-id', id];
  const start = performance.now();
  const printed = execFileSync(aoc, [...args, '--args', JSON.stringify({ steps })], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const time = performance.now() - start;
  assert.deepEqual(JSON.parse(printed.toString()), { total: steps * RESULT.score });
  return time;
}

/**
 * Cuts the last step's result and the ending off a finished run, as a kill would, and runs it again.
 * @param {string} aoc
 * @param {string} id
 * @param {number} steps
 */
export function ourResume(aoc, id, steps) {
  const lines = () => fs.readFileSync(journalOf(id), 'utf8').trimEnd().split('\n');
  const kept = lines().slice(0, -2);
  fs.truncateSync(journalOf(id), Buffer.byteLength(kept.join('\n')) + 1);
  const time = ourRun(aoc, id, steps);
  const added = lines().slice(kept.length);
  assert.deepEqual(
    added.map((line) => JSON.parse(line).type),
    ['requested', 'finished', 'ended'],
  );
  return time;
}

/**
 * The SDK as a library, already loaded: it replays the process, and is given the result of the step that it asks for.
 * @param {string} runId
 * @param {number} steps
 */
export async function sdkRun(runId, steps) {
  const start = performance.now();
  const { runDir } = await sdk.createRun({
    runsDir: path.resolve('.a5c', 'runs'),
    runId,
    process: { processId: 'steps', importPath: path.resolve('steps.js'), exportName: 'process' },
    inputs: { steps },
  });
  for (;;) {
    const turn = await sdk.orchestrateIteration({ runDir });
    if (turn.status !== 'waiting') {
      assert.deepEqual(turn.output ?? turn.error, { total: steps * RESULT.score });
      return performance.now() - start;
    }
    for (const { effectId } of turn.nextActions) {
      await sdk.commitEffectResult({ runDir, effectId, result: { status: 'ok', value: RESULT } });
    }
  }
}

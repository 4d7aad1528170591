// Run by scripts/bench-steps, in a folder that has the npm SDK. Prints the figures, and whether each target holds.

import console from 'node:console';
import os from 'node:os';
import process from 'node:process';

import { ourResume, ourRun, rawSyncs, sdkRun } from './subjects.js';

const ROUNDS = 7;
const aoc = process.argv[2];

/**
 * Measures everything once, in milliseconds. Rounds follow each other, so a slow spell hits all subjects alike.
 * @param {number} round
 */
async function measure(round) {
  const id = (/** @type {number} */ steps) => `r${round}-${steps}`;
  const ours = (/** @type {number} */ steps) => ourRun(aoc, id(steps), steps) / steps;
  const theirs = async (/** @type {number} */ steps) => (await sdkRun(id(steps), steps)) / steps;
  return {
    ours100: ours(100),
    ours1000: ours(1000),
    raw: rawSyncs(id(1000), 1000) / 1000,
    ours10000: ours(10_000),
    rawLong: rawSyncs(id(10_000), 10_000) / 10_000,
    resume: ourResume(aoc, id(10_000), 10_000),
    sdk25: await theirs(25),
    sdk100: await theirs(100),
  };
}

/** @typedef {Awaited<ReturnType<typeof measure>>} Round */

/** @type {Round[]} */
const rounds = [];
for (let round = 1; round <= ROUNDS; round++) {
  console.error(`Round ${round} of ${ROUNDS}`);
  rounds.push(await measure(round));
}

/**
 * Prints a figure's median and range over the rounds, and gives whether the median is within the target.
 * @param {string} name
 * @param {(round: Round) => number} figure
 * @param {number} [target]
 */
function report(name, figure, target) {
  const sorted = rounds.map(figure).sort((a, b) => a - b);
  const median = sorted[ROUNDS >> 1];
  const show = (/** @type {number} */ value) => value.toFixed(median < 10 ? 3 : 0);
  const holds = target === undefined || median <= target;
  const verdict = target === undefined ? '' : `at most ${target}: ${holds ? 'holds' : 'MISSED'}`;
  const range = `(${show(sorted[0])} to ${show(sorted[ROUNDS - 1])})`;
  console.log(`${name.padEnd(46)}${show(median).padStart(7)}  ${range.padEnd(20)}${verdict}`.trimEnd());
  return holds;
}

const cpus = os.cpus();
console.log(`${cpus.length} x ${cpus[0]?.model}, ${os.type()} ${os.release()}, Node ${process.version}`);
console.log(`Load ${os.loadavg()[0].toFixed(1)}; medians of ${ROUNDS} rounds, with their ranges\n`);
const verdicts = [
  report('Raw append and sync, of 1,000 (ms each)', (it) => it.raw),
  report('Raw append and sync, of 10,000 (ms each)', (it) => it.rawLong),
  report('Pinard, 100 steps (ms each)', (it) => it.ours100),
  report('Pinard, 1,000 steps (ms each)', (it) => it.ours1000),
  report('Pinard, 10,000 steps (ms each)', (it) => it.ours10000),
  report('npm SDK, 25 steps (ms each)', (it) => it.sdk25),
  report('npm SDK, 100 steps (ms each)', (it) => it.sdk100),
  report('A step over the raw sync, of 1,000 (ms)', (it) => it.ours1000 - it.raw, 0.2),
  report('A step over the raw sync, of 10,000 (ms)', (it) => it.ours10000 - it.rawLong, 0.2),
  report('A step of 10,000 to a step of 1,000 (ratio)', (it) => it.ours10000 / it.ours1000, 1.2),
  report('Resuming 10,000 steps (ms)', (it) => it.resume, 1000),
];
process.exitCode = verdicts.every(Boolean) ? 0 : 1;

// What an operator does and sees in the dashboard. browser.rs sets the scene.

import assert from 'node:assert/strict';
import process from 'node:process';

import { page, play, presses, sees } from './page.js';

/** @type {{link: string, title: string, run: string, daemon: number}} */
const { link, title, run, daemon } = JSON.parse(process.argv[2]);
const { origin } = new URL(link);

async function needsTheLink() {
  await page.goto(origin);
  await sees('#locked', 'aoc dashboard');
  await page.goto(link);
  await sees('#paused', 'Paused');
  assert.equal(page.url(), `${origin}/`);
  assert.deepEqual(await page.context().cookies(), []);
  await page.goto(`${origin}/runs/shipped#token=wrong`);
  await sees('#need', 'Ship <b>it</b>?');
  await page.goto(origin);
  await page.evaluate('window.neverReloaded = true');
}

async function seesARunChangeWhileTyping() {
  await sees('.need.issue', title);
  await sees(`#run-${run}`, 'paused');
  await presses('#top', 'Resume');
  await page.locator('#need-shipped textarea').click();
  await page.keyboard.type('On Monday');
  await sees(`#run-${run}`, 'Waits for an approval');
  await sees(`#run-${run} .pipeline`, 'passed');
  await sees('.need.review', title);
  await page.keyboard.type(', please');
  await presses('#need-shipped', 'Ship');
  await sees('#run-shipped', 'completed');
}

async function retriesAndStopsAFailedRun() {
  await presses('#need-refused', 'Cancel');
  await sees('.need.failure', 'nothing was shipped');
  await presses('#need-refused', 'Retry');
  await sees('#toast.done', 'Answered refused: Retry');
  await page.locator('#run-refused a.title').click();
  await presses('#summary', 'Stop run');
  await presses('#confirm', 'Cancel');
  await sees('#summary .pill', 'failed');
  await presses('#summary', 'Stop run');
  await presses('#confirm', 'Stop run');
  await sees('#summary', 'alice stopped it');
  await page.goBack();
}

async function readsARun() {
  await page.locator('#filter').fill('onerror');
  await page.locator('#run-shipped').waitFor({ state: 'detached' });
  await page.locator(`#run-${run} a.title`).click();
  await sees('h1', title);
  await page.locator('#timeline summary', { hasText: 'Make the change' }).click();
  await page.getByLabel('Message').fill('Mind the VAT');
  await presses('#steering', 'Send');
  await sees('#timeline .event', 'Mind the VAT');
  await sees('#timeline details[open]', 'Add notes');
  await page.getByRole('link', { name: 'Transcript' }).click();
  await sees('#transcript .call', 'NOTES.md');
  await page.getByRole('link', { name: 'Diff' }).click();
  await sees('#diff .added', '+Notes');
  await page.setViewportSize({ width: 360, height: 740 });
  assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
}

await play(async () => {
  await needsTheLink();
  await seesARunChangeWhileTyping();
  await retriesAndStopsAFailedRun();
  await readsARun();
  process.kill(daemon, 'SIGTERM');
  await sees('#trouble', 'The daemon is not answering');
  assert.deepEqual(await page.evaluate('[window.neverReloaded, window.harmed]'), [true, undefined]);
  assert.equal(await page.locator('#view script, #view [onerror]').count(), 0);
});

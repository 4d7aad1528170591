// An operator's everyday jobs, one for each story in jobs.rs, which sets the scene.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import process from 'node:process';

import { page, play, presses, sees } from './page.js';

/** @type {{job: string, link: string, aoc: string}} */
const { job, link, aoc } = JSON.parse(process.argv[2]);
const { origin } = new URL(link);

const opens = (/** @type {string} */ path) => page.goto(origin + path);
const follows = (/** @type {string} */ name) => page.getByRole('link', { name }).click();
const count = (/** @type {string} */ selector) => page.locator(selector).count();
const isGone = (/** @type {string} */ selector) => page.locator(selector).waitFor({ state: 'detached' });
const comesTrue = (/** @type {string} */ condition) => page.waitForFunction(new Function(`return ${condition}`));
const settles = () => comesTrue("!document.querySelector('button[aria-disabled]')");

/**
 * Clicks a button, and gives a way to finish that as a double click, on whatever is there by then.
 * @param {string} selector
 */
async function beginsADoubleClick(selector) {
  await page.locator(selector).click();
  return async () => {
    await settles();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
}

/** Holds back the requests to that address until the result is called. @param {string} pattern */
async function holds(pattern) {
  const { promise, resolve } = Promise.withResolvers();
  await page.route(pattern, (/** @type {{continue(): Promise<void>}} */ route) => promise.then(() => route.continue()).catch(() => {}));
  return () => resolve(null);
}

/** @type {Record<string, () => Promise<void>>} */
const jobs = {
  async clicks() {
    for (const [run, option] of [['a', 'Approve'], ['b', 'Abort']]) {
      const again = await beginsADoubleClick(`#need-${run} button[value=${option}]`);
      await isGone(`#need-${run}`);
      await again();
    }
    // The pointer is on c's Approve, and comes down just as somebody else's answer takes that card away.
    await settles();
    await page.evaluate(() => {
      const { x, y } = /** @type {Element} */ (document.querySelector('#need-c button')).getBoundingClientRect();
      const watcher = new MutationObserver(() => {
        if (document.getElementById('need-c')) return;
        watcher.disconnect();
        /** @type {HTMLElement} */ (document.elementFromPoint(x + 5, y + 5)).click();
      });
      watcher.observe(document.body, { childList: true, subtree: true });
    });
    execFileSync(aoc, ['answer', 'c', 'Approve']);
    await sees('#toast', 'The page had just changed');
    const again = await beginsADoubleClick('#pause button');
    await sees('#pause', 'Resume');
    await again();
    await opens('/');
    await sees('#paused', 'Paused');
  },

  async output() {
    await opens('/runs/r');
    await page.locator('#step-1.failed summary', { hasText: 'exit code 1' }).click();
    const text = await page.locator('#step-1 pre').innerText();
    assert.match(text, /^line 1 of.*\nline 2 of[^]*line 200 of.*\nerror: the sum is wrong$/);
    const [box, all] = await Promise.all(['.output', 'pre'].map((it) => page.locator(`#step-1 ${it}`).boundingBox()));
    assert.ok(all.y < box.y && Math.abs(all.y + all.height - box.y - box.height) < 2, 'it opens at the error');
  },

  async diff() {
    await opens('/runs/editing?tab=diff');
    await sees('#editing', 'An agent is at work');
    assert.equal(await page.locator('#diff').getAttribute('data-empty'), null);
    await opens('/runs/r?tab=diff');
    await sees('#changes', '2 file(s) changed +20001 −0');
    await sees('[id="file-src/main.c"]', '+int main(void) { return 0; }');
    await sees('[id="file-a.lock"] summary', '+20000');
    await follows('Show it by itself');
    for (const line of [1, 5001, 10001, 15001]) {
      await sees('#diff .added', `+package number ${line} of`);
      await follows('Show the next lines');
    }
    await sees('#diff .added', '+package number 20000 of');
  },

  async message() {
    await opens('/runs/r');
    await page.getByLabel('Message').fill('Mind the VAT');
    await presses('#steering', 'Send');
    await sees('#toast.done', 'Each agent at work gets it');
    await sees('#summary .pill', 'completed');
  },

  async retry() {
    await sees('.need.failure', 'the key is missing');
    writeFileSync('key', '');
    await presses('#need-r', 'Retry');
    await sees('#run-r', 'completed');
  },

  async typing() {
    await page.setViewportSize({ width: 900, height: 400 });
    const field = page.getByLabel('Message');
    await page.locator('#run-a a.title').scrollIntoViewIfNeeded();
    const place = await page.evaluate('scrollY');
    assert.ok(place > 300);
    await page.locator('#run-a a.title').click();
    await field.fill('First');
    await follows('Diff');
    await page.locator('#diff').waitFor();
    assert.equal(await field.inputValue(), 'First');
    await page.goBack();
    await page.goBack();
    await comesTrue(`document.getElementById('runs') && Math.abs(scrollY - ${place}) < 2`);
    await page.goForward();
    assert.equal(await field.inputValue(), 'First');

    const release = await holds('**/act/send_message');
    await presses('#steering', 'Send');
    await field.press('End');
    await field.pressSequentially(' Second');
    release();
    await sees('#timeline .event', 'First');
    assert.equal(await field.inputValue(), 'Second');
    execFileSync(aoc, ['stop', 'a']);
    await sees('#unsent', 'Second');
    await sees('#timeline .event', 'The run ended before any agent got this message');
  },

  async filter() {
    await sees('#run-pricing-ask-3 .names', 'pricing-ask-3 · pricing#3');
    const all = ['pricing-ask-3', 'pricing-ask-30', 'plain'];
    const found = { '#3': all.slice(0, 1), 'Pricing#30': all.slice(1, 2), 'api#3': [], 'cellar/pricing': all, 'pinard/plain': ['plain'] };
    for (const [words, runs] of Object.entries(found)) {
      await page.locator('#filter').fill(words);
      const ids = JSON.stringify(runs.map((run) => `run-${run}`).sort().join());
      await comesTrue(`[...document.querySelectorAll('.run')].map((run) => run.id).sort().join() === ${ids}`);
    }
  },

  async reading() {
    await sees('.need.question', 'Which currency?');
    await settles();
    const release = await holds('**/view/');
    await page.waitForRequest('**/view/');
    execFileSync(aoc, ['answer', 'asking', 'Abort']);
    await presses('#need-asking', 'Approve');
    await sees('#toast.failed', 'alice answered Abort');
    release();

    await page.setViewportSize({ width: 900, height: 400 });
    await opens('/runs/long');
    await sees('#earlier', 'Show the 15 earlier steps');
    assert.deepEqual([await count('#step-15'), await count('#step-16'), await count('#timeline .event:has-text("gave up")')], [0, 1, 1]);
    await follows('earlier steps');
    await page.locator('#step-1').waitFor();
    await follows('Transcript');
    const isAtTheEnd = 'scrollY > 300 && innerHeight + scrollY >= document.documentElement.scrollHeight - 2';
    await comesTrue(isAtTheEnd);
    await presses('#jumps', '↑ Start');
    await comesTrue('scrollY === 0');
    await presses('#jumps', '↓ End');
    await comesTrue(isAtTheEnd);
    assert.match(await page.locator('#transcript .call pre').first().textContent(), /bytes cut[^]*the last words$/m);

    await opens('/runs/nobody');
    await follows('See all runs');
    await page.locator('#run-long').waitFor();
  },

  async acp() {
    await opens('/runs/r?tab=transcript');
    await sees('#transcript .prompt', 'Prompt');
    await sees('#transcript .call', 'edit 0');
    await sees('#transcript .call', 'submit_result');
    await sees('#summary .pill', 'completed');
    await sees('#summary .facts', 'unpriced');
    await follows('Report');
    await sees('#by-vigne', 'pricing');
    await sees('#totals', 'unpriced');
  },
};

await play(async () => {
  await page.goto(link);
  await page.locator('#top').waitFor();
  await jobs[job]();
});

// One page in headless Chromium, and how a story looks at it.

import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { createRequire } from 'node:module';
import process from 'node:process';

const { chromium } = createRequire(new URL('../../target/tools/browser/', import.meta.url))('playwright-core');

const browser = await chromium.launch({
  executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim(),
  args: [
    '--disable-gpu',
    '--disable-quic',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ],
});
export const page = await browser.newPage();
page.setDefaultTimeout(60_000);

/** @type {string[]} */
const errors = [];
page.on('pageerror', (/** @type {Error} */ error) => errors.push(error.message));
page.on('console', (/** @type {{text(): string}} */ message) => {
  if (message.text().includes('Content Security Policy')) errors.push(message.text());
});

/**
 * @param {string} selector
 * @param {string} text
 */
export const sees = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/**
 * @param {string} selector
 * @param {string} name
 */
export const presses = (selector, name) => page.locator(selector).getByRole('button', { name, exact: true }).click();

/**
 * Plays a story, which fails on any error of the page's too, and closes the browser.
 * @param {() => Promise<void>} story
 */
export async function play(story) {
  try {
    await story();
    assert.deepEqual(errors, []);
  } catch (error) {
    process.stderr.write(`The page shows:\n${(await page.locator('body').innerText()).slice(0, 4000)}\n${errors.join('\n')}\n`);
    throw error;
  } finally {
    await browser.close();
  }
}

// Chromium for the tests, and what they share. Every page fails its test if it throws, breaks the
// Content-Security-Policy, opens a dialog or asks another host for anything.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';

/** What test_browser.py staged. */
export const stage = JSON.parse(process.env.PILOTLIGHT_STAGE);

const PATIENCE_MS = 12_000;
const LAPTOP = { width: 1366, height: 768 };

const executablePath = execFileSync('sh', ['-c', 'command -v chromium']).toString().trim();
const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
after(() => browser.close());

function watch(page, faults) {
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('console', (message) => {
    // The page itself shows a failed request, and the tests of those look for it there.
    if (message.type() === 'error' && !message.text().startsWith('Failed to load resource')) {
      faults.push(message.text());
    }
  });
  page.on('request', (request) => {
    const allowed = [`${stage.url}/`, 'file:', 'data:'];
    if (!allowed.some((start) => request.url().startsWith(start))) faults.push(request.url());
  });
}

/** A test with a page of its own. `options` are those of Playwright's newContext(). */
export function pageTest(name, body, options = {}) {
  test(name, async () => {
    const context = await browser.newContext({ viewport: LAPTOP, timezoneId: 'UTC', ...options });
    const page = await context.newPage();
    const faults = [];
    page.setDefaultTimeout(PATIENCE_MS);
    watch(page, faults);
    try {
      await body(page);
      assert.deepEqual(faults, []);
    } catch (error) {
      await screenshot(page, `failed-${name.replace(/\W+/g, '-')}`);
      throw error;
    } finally {
      await context.close();
    }
  });
}

export function screenshot(page, name) {
  return page.screenshot({ path: `${stage.screenshots}/${name}.png`, fullPage: true });
}

/** Waits until the page shows its answers, and loads nothing more. */
export async function settle(page) {
  await page.waitForFunction(
    () => document.querySelector('main') && !document.querySelector('[aria-busy=true]'),
  );
}

export async function retry(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

/** The text of each row's cells. */
export function rowsOf(page, table) {
  return page
    .locator(`table[aria-label="${table}"] tbody tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
}

/** A point in a flame graph: `across` from 0 to 1, and `depth` rows from the root. */
export async function boxAt(canvas, across, depth, root = 'top') {
  const { width, height } = await canvas.boundingBox();
  const offset = (depth + 0.5) * 20;
  return { position: { x: across * width, y: root === 'top' ? offset : height - offset } };
}

/** What the next copy puts on the clipboard. */
export async function copiedBy(page, action) {
  await page.evaluate(() => {
    addEventListener(
      'copy',
      (event) => (window.copied = event.clipboardData.getData('text/plain')),
    );
  });
  await action();
  return page.evaluate(() => window.copied);
}

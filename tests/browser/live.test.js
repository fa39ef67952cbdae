// A page that follows the present, while its daemon runs, is paused, and is gone.

import assert from 'node:assert/strict';
import { pageTest, retry, screenshot, settle, stage } from './browser.js';
import { open } from './dashboard.js';

const PROCESS = `/pid/${stage.pids.spinner}`;

/** The page asks every 5 s, and when it comes into view. */
const poll = (page) => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));

async function expectNotice(page, text, state) {
  await retry(async () => {
    await poll(page);
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    assert.ok((await page.evaluate(() => scrollY)) > 200);
    const notice = page.getByRole('alert').filter({ hasText: text }).first();
    const { y, height } = await notice.boundingBox({ timeout: 500 });
    assert.ok(y >= 0 && y + height < 150, `at ${y}`);
    assert.equal(await page.locator('button.live').textContent(), state);
  });
}

pageTest('the keyboard keeps its place in a live flame graph', async (page) => {
  await open(page, PROCESS, { view: 'cpu' });
  await page.getByRole('application', { name: 'Flame graph' }).focus();
  for (let step = 0; step < 3; step++) await page.keyboard.press('ArrowDown', { delay: 20 });
  const name = () => page.getByRole('tooltip').locator('.name').textContent();
  const basis = () => page.locator('.explorer .basis').textContent();
  const [before, when] = [await name(), await basis()];
  await retry(async () => {
    await poll(page);
    assert.notEqual(await basis(), when);
  });
  await settle(page);
  assert.equal(await name(), before);
});

pageTest("an hour's heat map opens on its newest part", async (page) => {
  await open(page, PROCESS, { view: 'heatmap', from: '-1h' });
  const cells = page.getByRole('application', { name: 'Heat map cells' });
  const { x, width } = await cells.boundingBox();
  assert.ok(x < 0 && x + width <= page.viewportSize().width, `${x} and ${width}`);
  await retry(async () =>
    assert.match(await page.getByLabel('Coverage').innerText(), /part of the host.*not collected/s),
  );
});

pageTest(
  'a process outside the scope, a pause and a dead server show at any scroll',
  async (page) => {
    await open(page, '/pid/1', { view: 'cpu' });
    await expectNotice(page, 'outside its scope', 'Live');

    await open(page, PROCESS, { view: 'cpu' });
    await page.request.post(`${stage.url}/api/v1/pause`);
    await expectNotice(page, 'Collection is paused', 'Paused');
    await settle(page);
    process.kill(stage.pids.daemon);
    await expectNotice(page, /does not answer.*as of \d/, 'Offline');
    await screenshot(page, 'offline');
  },
  { viewport: { width: 1366, height: 500 } },
);

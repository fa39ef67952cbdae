// The dashboard while the collector is stopped, after an earlier stop in which it lost samples.

import assert from 'node:assert/strict';
import { pageTest, screenshot, stage } from './browser.js';
import { open } from './dashboard.js';

/** Each answer first waits a few seconds for the collector. */
const PATIENCE_MS = 60_000;

pageTest('a range that is not written yet says so, and the page says why', async (page) => {
  page.setDefaultTimeout(PATIENCE_MS);
  const from = Math.ceil(stage.stopped);
  await open(page, '/', { from, to: from + 5, view: 'cpu' });
  assert.match(await page.getByRole('alert').innerText(), /stopped by a signal/);
  const text = await page.getByRole('main').innerText();
  assert.match(text, /The collector has not caught up with this range/);
  assert.match(text, /not written yet/);
  await screenshot(page, 'behind');
});

pageTest('the timeline marks the time in which samples were lost', async (page) => {
  page.setDefaultTimeout(PATIENCE_MS);
  const [from, to] = [Math.floor(stage.started), Math.ceil(stage.stopped) + 3];
  await open(page, '/', { from, to, view: 'cpu' });
  assert.match(await page.getByRole('main').innerText(), /[1-9][\d.]*% lost/);
  const plot = page.locator('.u-over');
  const { width } = await plot.boundingBox();
  const middle = (stage.lossy.from + stage.lossy.to) / 2;
  await plot.hover({ position: { x: ((middle - from) / (to - from)) * width, y: 40 } });
  assert.match(await page.getByRole('tooltip').textContent(), /Samples were lost here/);
  await screenshot(page, 'lost');
});

// A snapshot of two processes, under `pilotlight serve`.

import assert from 'node:assert/strict';
import { pageTest, rowsOf, screenshot, stage } from './browser.js';
import { card, follow, open, processRow, openTab } from './dashboard.js';

pageTest('a snapshot shows its own time and processes, and nothing else', async (page) => {
  await open(page, '/', {});
  assert.equal((await rowsOf(page, 'Processes')).length, 2);
  assert.equal(await page.getByRole('button', { name: 'Live' }).count(), 0);
  await follow(page, processRow(page, 'orders'));
  await openTab(page, 'Off-CPU');
  assert.ok((await rowsOf(page, 'Function')).some(([name]) => name === 'wait_for_lock'));
  await openTab(page, 'Wakers');
  assert.match(await page.getByRole('main').innerText(), /release_lock/);
});

pageTest('an OOM kill shows in the list, the findings and the timeline', async (page) => {
  await open(page, '/', {});
  const row = (await rowsOf(page, 'Processes')).find(([name]) => name.startsWith('thumbnails'));
  assert.match(row[0], /OOM-killed/);
  await follow(page, processRow(page, 'thumbnails'));
  const finding = page.getByRole('listitem').filter({ hasText: 'for lack of memory' });
  await follow(page, finding.getByRole('link'));
  await card(page, 'Live memory flame graph').getByText('cache_thumbnail').waitFor();

  const { from, to, marks } = await (
    await page.request.get(`${stage.url}/api/v1/timeline?pid=${stage.pids.thumbnails}`)
  ).json();
  const { time } = marks.find(({ type }) => type === 'oom_kill');
  const plot = page.locator('.u-over');
  await open(page, `/pid/${stage.pids.thumbnails}`, { from, to: to + 1, view: 'alloc' });
  const { width } = await plot.boundingBox();
  await plot.hover({ position: { x: ((time - from) / (to + 1 - from)) * width, y: 40 } });
  assert.match(await page.getByRole('tooltip').textContent(), /was killed for lack of memory/);
  await screenshot(page, 'oom-kill');
});

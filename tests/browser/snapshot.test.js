// A snapshot of one process, under `pilotlight serve`.

import assert from 'node:assert/strict';
import { pageTest, rowsOf } from './browser.js';
import { follow, open, processRow, tab } from './dashboard.js';

pageTest('a snapshot shows its own time and process, and nothing else', async (page) => {
  await open(page, '/', {});
  assert.equal((await rowsOf(page, 'Processes')).length, 1);
  assert.equal(await page.getByRole('button', { name: 'Live' }).count(), 0);
  await follow(page, processRow(page, 'orders'));
  await follow(page, tab(page, 'Off-CPU'));
  assert.ok((await rowsOf(page, 'Function')).some(([name]) => name === 'wait_for_lock'));
  await follow(page, tab(page, 'Wakers'));
  assert.match(await page.getByRole('main').innerText(), /release_lock/);
});

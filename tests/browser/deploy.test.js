// The Diff tab of a release that doubles priceCart, from another folder and with every line moved.

import assert from 'node:assert/strict';
import { boxAt, pageTest, retry, rowsOf, screenshot, settle, stage } from './browser.js';
import { card, curlJson, follow, open, openTab } from './dashboard.js';

const changes = (page) => card(page, 'Largest changes');

async function openDiff(page) {
  await open(page, `/pid/${stage.pids.new}`, {});
  await openTab(page, 'Diff');
  await changes(page).getByRole('table').waitFor();
}

pageTest('it opens on the previous run, with the doubled function first', async (page) => {
  await openDiff(page);
  const [[name, , change, , , shares]] = await rowsOf(page, 'Changes');
  assert.match(name, /priceCart/);
  assert.equal(change[0], '+');
  // It takes 2 parts in 9, and then 4 in 11.
  const [before, after] = shares.split(' → ').map((text) => parseFloat(text) / 100);
  const odds = after / (1 - after) / (before / (1 - before));
  assert.ok(odds > 1.5 && odds < 2.7, shares);
  assert.match(await changes(page).textContent(), RegExp(`previous run, PID ${stage.pids.old}`));
  await changes(page).getByText('scaled to the same duration').waitFor();
  await page.getByRole('application', { name: 'Flame graph' }).waitFor();
  await screenshot(page, 'deploy');
});

pageTest("a function's own view has the shares of the whole diff", async (page) => {
  await openDiff(page);
  await page.getByLabel('scaled', { exact: true }).selectOption('total');
  await changes(page).getByText('scaled to the same total').waitFor();
  const [[, , , , , shares]] = await rowsOf(page, 'Changes');
  await follow(page, changes(page).getByRole('table').getByRole('link').first());
  await follow(page, page.getByRole('button', { name: '%', exact: true }));
  const figures = (text) => text.match(/[\d.]+(?=%)/g).map(Number);
  await retry(async () => {
    const shown = figures(await page.getByText(/its baseline: .* selection's total/).textContent());
    figures(shares).forEach((share, at) =>
      assert.ok(Math.abs(shown[at] - share) < 1.5, `${shown}`),
    );
  });
  await settle(page);
  const callees = page.getByRole('application', { name: 'Callees' });
  await callees.hover(await boxAt(callees, 0.5, 0));
  assert.match(await page.getByRole('tooltip').textContent(), /priceCart.*×[\d.]+ its baseline/);
  await screenshot(page, 'deploy-function');
});

pageTest('a given baseline is compared with the time in which the process ran', async (page) => {
  const { baseline, from } = curlJson('diff', { pid: stage.pids.new });
  const { base_from, base_to, base_process } = baseline.parameters;
  const [request] = await Promise.all([
    page.waitForRequest(/api.v1.diff/),
    open(page, `/pid/${stage.pids.new}`, { view: 'diff', base_from, base_to, base_process }),
  ]);
  const asked = Number(new URL(request.url()).searchParams.get('from'));
  assert.ok(asked >= Number(base_to) - 0.01 && asked <= from, `from ${asked}`);
  assert.match((await rowsOf(page, 'Changes'))[0][0], /priceCart/);
});

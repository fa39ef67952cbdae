// Goroutines in the Off-CPU tab, cost by route, and one request by its trace ID.

import assert from 'node:assert/strict';
import { pageTest, retry, rowsOf, screenshot, settle, stage } from './browser.js';
import { card, curlJson, during, filter, follow, open, parameter, openTab } from './dashboard.js';

const TRACE_ID = 'a1'.repeat(16);

pageTest('the Off-CPU tab of a Go service shows its goroutines, and their number', async (page) => {
  await open(page, `/pid/${stage.pids.service}`, { ...during(), view: 'offcpu' });
  await card(page, 'Parked tasks').getByText('main.updateLedger').first().waitFor();
  await settle(page);
  await card(page, 'Tasks parked').locator('.u-over').hover();
  assert.match(await page.getByRole('tooltip').innerText(), /channel\s+4[01](\.\d+)?\b/);
  await screenshot(page, 'tasks');

  await follow(page, page.getByRole('group', { name: 'Waits of' }).getByText('Threads'));
  await card(page, 'Off-CPU flame graph').waitFor();
  assert.equal(await parameter(page, 'kind'), 'offcpu');
});

pageTest('CPU time is listed by route, which splits the graph or selects', async (page) => {
  await open(page, `/pid/${stage.pids.service}`, { ...during(), view: 'cpu' });
  const labels = card(page, 'By label');
  await labels.waitFor();
  const { total, labels: weights } = curlJson('labels', { pid: stage.pids.service });
  const [, , share] = (await rowsOf(page, 'Labels')).find(([value]) => value === '/search');
  const expected = (100 * weights.find(({ value }) => value === '/search').weight) / total;
  assert.ok(Math.abs(parseFloat(share) - expected) < 1, `${share} and ${expected}`);

  await follow(page, labels.getByText('Split the flame graph'));
  assert.equal(await parameter(page, 'group'), 'label:route');
  assert.equal(await page.getByRole('alert').count(), 0);
  await screenshot(page, 'labels');
  await follow(page, labels.getByRole('link', { name: '[no route]' }));
  await labels.getByLabel('Key').selectOption('b bytes');
  await retry(async () => assert.match((await rowsOf(page, 'Labels'))[0][0], /<b>/));
  await openTab(page, 'Wall');
  assert.equal(await parameter(page, 'label'), 'route=');
});

pageTest("a pasted trace ID leads to that request's CPU time and waits", async (page) => {
  await open(page, '/');
  await filter(page, 'Filter by label', `00-${TRACE_ID.toUpperCase()}-${'a2'.repeat(8)}-01`);
  const graph = card(page, 'Wall-clock flame graph');
  await graph.getByText('in_cart').first().waitFor();
  assert.equal(await parameter(page, 'label'), `trace_id=${TRACE_ID}`);
  assert.doesNotMatch(await graph.innerText(), /in_search|main\./);
  await screenshot(page, 'trace');
});

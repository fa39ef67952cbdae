// The ten questions that people bring during an incident. Each is answered within three clicks
// from the front page, and by one curl command.

import assert from 'node:assert/strict';
import { pageTest, rowsOf, settle, stage } from './browser.js';
import { card, curl, curlJson, during, follow, open, processRow, openTab } from './dashboard.js';

const { pids } = stage;
const MAX_CLICKS = 3;
const COLLECTOR = /^(GC Thread#\*|VM Thread)$/;

function incident(name, body) {
  pageTest(name, async (page) => {
    await open(page, '/');
    await page.evaluate(() => {
      window.clicks = 0;
      addEventListener('pointerdown', () => window.clicks++, true);
    });
    await body(page);
    const clicks = await page.evaluate(() => window.clicks);
    assert.ok(clicks >= 1 && clicks <= MAX_CLICKS, `it took ${clicks} clicks`);
  });
}

const hottest = async (page) => (await rowsOf(page, 'Function'))[0][0];
const findings = (page) => page.getByRole('list', { name: 'Findings' });
const seriesOf = (page, title) => card(page, title).locator('.series .name').allTextContents();
const clockTime = (time) => new Date(time * 1000).toISOString().slice(11, 19);

async function typeRange(page, { from, to }) {
  await page.keyboard.press('t');
  await page.keyboard.type(`${clockTime(from)} to ${clockTime(to)}\n`);
  await settle(page);
}

incident('1. What burned CPU at that time, now that it is over?', async (page) => {
  await typeRange(page, during('spike'));
  const [first] = await rowsOf(page, 'Processes');
  assert.match(first[0], /^reports.*exited/);
  await follow(page, processRow(page, 'reports'));
  assert.match((await rowsOf(page, 'Time')).join(), /own code,[^,]* in rebuild_index/);
  await openTab(page, 'CPU');
  assert.equal(await hottest(page), 'rebuild_index');

  assert.equal(curlJson('functions', during('spike')).functions[0].name, 'rebuild_index');
});

incident('2. What changed with the deploy?', async (page) => {
  const [earlier, later] = curlJson('processes', { comm: 'checkout' }).processes.sort(
    (a, b) => a.started - b.started,
  );
  await page.keyboard.type(`/${later.pid}`);
  await follow(page, processRow(page, 'checkout'));
  await openTab(page, 'Diff');
  const [name, , change, baseline] = (await rowsOf(page, 'Changes'))[0];
  assert.deepEqual([name, change[0], baseline], ['validate_coupons', '+', '0']);

  const since = { from: later.started, to: later.exited };
  const { changes } = curlJson('diff', { comm: 'checkout', ...since, base_to: earlier.exited });
  assert.equal(changes[0].name, 'validate_coupons');
});

incident('3. Latency is up and CPU is not: what are we waiting for?', async (page) => {
  await follow(page, processRow(page, 'orders'));
  await openTab(page, 'Off-CPU');
  const reasons = await seriesOf(page, 'Threads waiting');
  assert.ok(reasons.includes('lock') && reasons.includes('sleep'), reasons.join());
  await follow(page, card(page, 'Threads waiting').getByRole('link', { name: /^lock/ }));
  await page.keyboard.type('/wait_');
  const names = (await rowsOf(page, 'Function')).map(([name]) => name);
  assert.ok(names.includes('wait_for_lock') && !names.includes('wait_in_sleep'), names.join());

  assert.match(
    curl('profile', { pid: pids.orders, kind: 'offcpu', reason: 'lock' }),
    /wait_for_lock/,
  );
});

incident('4. A noisy neighbour, or our own CPU quota? The quota', async (page) => {
  await follow(page, processRow(page, 'billing'));
  const finding = findings(page).getByRole('listitem').filter({ hasText: 'quota' });
  await follow(page, finding.first().getByRole('link'));
  const quota = card(page, 'Who took the CPU').locator('.bar > span').first();
  assert.match(await quota.getAttribute('title'), /Own CPU quota: .*\(([5-9]\d\.\d|100)%\)/);

  const { quota_ns, runnable_ns } = curlJson('contenders', { pid: pids.billing });
  assert.ok(quota_ns > runnable_ns / 2);
});

incident('4. A noisy neighbour, or our own CPU quota? A neighbour', async (page) => {
  await follow(page, processRow(page, 'search'));
  await follow(page, card(page, 'Summary').getByRole('link', { name: 'run queue' }));
  // On a busy machine the neighbour may not be among the first few.
  const more = card(page, 'Who took the CPU').getByRole('button', { name: /^Show more/ });
  if (await more.isVisible()) await more.click();
  const names = (await rowsOf(page, 'Contenders')).map(([name]) => name);
  assert.ok(names.includes(`backup${pids.backup}`), names.join());
  await card(page, 'Who took the CPU').getByText('Own CPU quota 0').waitFor();

  const { processes, quota_ns } = curlJson('contenders', { pid: pids.search });
  assert.equal(quota_ns, 0);
  assert.ok(processes.some(({ pid }) => pid === pids.backup));
});

incident('5. Who holds the lock?', async (page) => {
  await follow(page, processRow(page, 'orders'));
  await openTab(page, 'Wakers');
  const waited = page.getByRole('group', { name: 'Waited' }).filter({ hasText: 'wait_for_lock' });
  const pair = card(page, 'Wakers').getByRole('listitem').filter({ has: waited }).first();
  assert.match(
    await pair.getByRole('group', { name: 'Woken by' }).innerText(),
    /holder.*release_lock/s,
  );

  const { wakers } = curlJson('wakers', {
    pid: pids.orders,
    match: 'wait_for_lock',
    reason: 'lock',
  });
  assert.equal(wakers[0].waker.name, 'holder');
});

incident('6. Why is system time high?', async (page) => {
  await follow(page, processRow(page, 'sessions'));
  await openTab(page, 'CPU');
  await follow(page, page.getByRole('button', { name: 'User / kernel' }));
  assert.equal((await seriesOf(page, 'Cores in use'))[0], 'kernel');
  const caller = (await rowsOf(page, 'Function')).find(([name]) => name === 'make_session_keys');
  assert.ok(parseFloat(caller[1]) < 10 && parseFloat(caller[2]) > 90, caller.join());

  assert.match(curl('profile', { pid: pids.sessions }), /make_session_keys;.*getrandom_\[k\]/);
});

incident('7. What is this brief periodic stall?', async (page) => {
  const map = curlJson('heatmap', { pid: pids.metrics });
  const weights = map.columns.map((cells) => cells.slice(0, 10).reduce((a, b) => a + b, 0));
  const column = weights.indexOf(Math.max(...weights));
  assert.ok(weights.filter((weight) => weight > 10e6).length >= 4, 'a burst starts each second');

  await follow(page, processRow(page, 'metrics'));
  await follow(page, page.getByRole('link', { name: 'Heat map' }));
  await page.evaluate(() => scrollTo(0, 0));
  const cells = page.getByRole('application', { name: 'Heat map cells' });
  const { x, y, width } = await cells.boundingBox();
  const across = x + ((column + 0.5) * width) / map.columns.length;
  await page.mouse.move(across, y + 198);
  await page.mouse.down();
  await page.mouse.move(across + 6, y + 162);
  await page.mouse.up();
  await settle(page);
  assert.equal(await hottest(page), 'flush_metrics');
  assert.equal(await page.getByText('lost its detail').count(), 0);
  const [[, self]] = await rowsOf(page, 'Function');
  assert.ok(parseFloat(self) > 90, self);
});

incident('8. Is it GC or JIT rather than our code?', async (page) => {
  await page.keyboard.type(`/${pids.java}`);
  await follow(page, processRow(page, 'java'));
  assert.match(await findings(page).innerText(), /garbage/i);
  await openTab(page, 'CPU');
  assert.match((await seriesOf(page, 'Cores in use'))[0], COLLECTOR);

  const { series } = curlJson('timeline', { pid: pids.java, by: 'thread', group: 'pool' });
  assert.match(series[0].name, COLLECTOR);
});

incident('9. What was allocating before it was killed?', async (page) => {
  await follow(page, processRow(page, 'thumbnails'));
  await page.getByText(/^exited \d/).waitFor();
  await openTab(page, 'Memory');
  await card(page, 'Resident memory').getByText('anonymous').waitFor();
  await card(page, 'Live memory flame graph').getByText('first toucher').waitFor();
  const held = (await rowsOf(page, 'Function')).find(([name]) => name === 'cache_thumbnail');
  assert.ok(parseFloat(held[2]) > 80, held.join());
  await follow(page, page.getByRole('button', { name: 'Page faults' }));
  await card(page, 'Allocation flame graph').getByText('allocated, not live').waitFor();
  const site = (await rowsOf(page, 'Function')).find(([name]) => name === 'cache_thumbnail');
  assert.ok(parseFloat(site[2]) > 90, site.join());

  const { total } = curlJson('functions', {
    pid: pids.thumbnails,
    kind: 'faults',
    match: 'cache_thumbnail',
  });
  assert.ok(total > 100 * 2 ** 20, `${total} bytes`);
});

incident('10. The host is busy but top shows nobody: who?', async (page) => {
  const row = (await rowsOf(page, 'Processes')).find(([name]) => name.startsWith('healthcheck'));
  assert.match(row[0], /60 short runs/);
  assert.equal(row[2], 'bash');
  await follow(page, processRow(page, 'healthcheck'));
  assert.equal(await hottest(page), 'rebuild_index');

  const { processes } = curlJson('processes', { merge_short: 1 });
  assert.equal(processes.find(({ name }) => name === 'healthcheck').count, 60);
});

// Getting about the dashboard: ranges, the URL and Back, sharing, and what goes wrong.

import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { boxAt, copiedBy, pageTest, retry, rowsOf, screenshot, settle, stage } from './browser.js';
import {
  card,
  cpuDuring,
  curl,
  curlJson,
  during,
  filter,
  follow,
  logIn,
  open,
  parameter,
  processRow,
  openTab,
} from './dashboard.js';

const { pids } = stage;
const REDIS = `/pid/${pids['redis-server']}`;

const rangeOf = (page) =>
  Promise.all(['from', 'to'].map(async (name) => Number(await parameter(page, name))));
const button = (scope, name) => scope.getByRole('button', { name, exact: true });

async function typeTime(page, text) {
  await page.getByLabel('Time range').fill(text);
  await page.keyboard.press('Enter');
}

pageTest('the login link leads to a live host page', async (page) => {
  await page.goto(`${stage.url}/login?token=${stage.token}`);
  await processRow(page, 'redis-server').waitFor();
  assert.ok(!page.url().includes(stage.token));
  const shown = await page.getByLabel('Time range').inputValue();
  await retry(async () => assert.notEqual(await page.getByLabel('Time range').inputValue(), shown));
  await button(page, 'Live').click();
  const [from, to] = await rangeOf(page);
  assert.equal(to - from, 300);
});

pageTest('every step is in the URL, and Back retraces it', async (page) => {
  await open(page, '/');
  await follow(page, processRow(page, 'orders'));
  await openTab(page, 'Off-CPU');
  await filter(page, 'Filter threads', 'waiter');
  await follow(page, button(page, 'Inverted'));
  const canvas = page.getByRole('application', { name: 'Flame graph' });
  await canvas.click(await boxAt(canvas, 0.5, 1));
  await button(page, 'Reset zoom').waitFor();
  const state = async () => [
    await page.locator('.zoom-bar').innerText(),
    await rowsOf(page, 'Function'),
  ];
  const before = await state();

  await page.reload();
  await settle(page);
  assert.deepEqual(await state(), before);
  for (const undone of ['zoom', 'invert', 'thread', 'view', 'process']) {
    assert.ok(await parameter(page, undone), undone);
    await page.goBack();
    assert.equal(await parameter(page, undone), null);
  }
  await processRow(page, 'orders').waitFor();
});

pageTest('dragging picks a range, and the buttons step and widen it', async (page) => {
  await open(page, '/');
  const { x, y, width } = await page.locator('.u-over').boundingBox();
  await page.mouse.move(x + width / 4, y + 40);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 40, { steps: 4 });
  await page.mouse.up();
  const all = during();
  const [from, to] = await rangeOf(page);
  assert.ok(Math.abs(from - (all.from + (all.to - all.from) / 4)) < 1.2, `from ${from}`);
  assert.ok(Math.abs(to - (all.from + all.to) / 2) < 1.2, `to ${to}`);

  await button(page, 'Earlier').click();
  assert.deepEqual(await rangeOf(page), [2 * from - to, from]);
  await button(page, 'Widen').click();
  assert.deepEqual(await rangeOf(page), [3 * from - 2 * to, to]);
});

pageTest(
  'a typed time is in the zone that the page shows',
  async (page) => {
    await open(page, '/');
    const utc = (text) => Date.parse(`${text}Z`) / 1000;
    await typeTime(page, '2020-03-01 02:14');
    assert.deepEqual(await rangeOf(page), [utc('2020-02-29T20:42'), utc('2020-02-29T20:47')]);
    await button(page, 'UTC+05:30').click();
    await typeTime(page, '2020-03-01 23:50 to 0:10');
    assert.deepEqual(await rangeOf(page), [utc('2020-03-01T23:50'), utc('2020-03-02T00:10')]);

    await typeTime(page, '2:14 pm');
    const [from] = await rangeOf(page);
    assert.equal(new Date(from * 1000).toISOString().slice(11, 16), '14:12');
    assert.ok(from < Date.now() / 1000 && from > Date.now() / 1000 - 86_400 - 300);
    await typeTime(page, '15 min');
    assert.deepEqual([await parameter(page, 'from'), await parameter(page, 'to')], ['-900s', null]);
    await typeTime(page, '25:61');
    await page.getByText('That is not a time or a range.').waitFor();
  },
  { timezoneId: 'Asia/Kolkata' },
);

pageTest('a pause in collection shows as a gap', async (page) => {
  const [paused] = stage.spans.gap;
  const range = { from: Math.floor(paused) - 1, to: Math.floor(paused) + 4 };
  const [gap] = curlJson('timeline', range).quality.gaps.filter(({ to }) => to > paused);
  await open(page, '/', range);
  const plot = page.locator('.u-over');
  const { width } = await plot.boundingBox();
  await plot.hover({
    position: { x: (((gap.from + gap.to) / 2 - range.from) / 5) * width, y: 40 },
  });
  assert.match(await page.getByRole('tooltip').textContent(), /Not collected: pause/);
});

pageTest('the process table sorts and searches, and a unit narrows the page', async (page) => {
  await open(page, '/');
  // The launcher joins each unit before its exec, so it can have a row there too. That has no
  // name if the exec comes before the daemon has looked.
  const names = async () =>
    (await rowsOf(page, 'Processes'))
      .map(([name]) => name)
      .filter((name) => !/^(python3|\[unknown\])/.test(name));
  await button(page, 'Page faults').click();
  assert.match((await names())[0], /^thumbnails/);
  await page.getByLabel('Search processes').fill('CHECKOUT');
  await retry(async () => assert.equal((await names()).length, 2, 'one row for each run'));

  await open(page, '/', { ...during('spike'), by: 'unit' });
  await follow(page, page.getByRole('link', { name: /^reports.service/ }));
  assert.equal((await names()).length, 1);
  await follow(page, page.getByRole('link', { name: 'unit reports.service' }));
  assert.equal(await parameter(page, 'unit'), null);
});

pageTest('one thread filter drives every tab', async (page) => {
  await open(page, `/pid/${pids.orders}`, { ...during(), view: 'scheduler' });
  await follow(page, card(page, 'Scheduler profile').getByRole('link', { name: 'holder' }));
  assert.equal((await rowsOf(page, 'Threads by state')).length, 1);
  await openTab(page, 'Tenancy');
  assert.equal((await rowsOf(page, 'Threads by CPU')).length, 1);
  await openTab(page, 'Wall');
  const names = (await rowsOf(page, 'Function')).map(([name]) => name);
  assert.ok(names.includes('hold') && !names.includes('want'), names.join());
});

pageTest('a process leads to the earlier run of its service, and back', async (page) => {
  await open(page, `/pid/${pids.checkout}`, cpuDuring());
  const calls = async (name) => (await rowsOf(page, 'Function')).some((row) => row[0] === name);
  assert.ok(await calls('validate_coupons'));
  await follow(page, page.getByRole('link', { name: 'Earlier run' }));
  assert.ok((await calls('price_basket')) && !(await calls('validate_coupons')));
  await follow(page, page.getByRole('link', { name: 'Later run' }));
  assert.ok(page.url().includes(`/pid/${pids.checkout}?`));
});

pageTest('a replay steps through the range', async (page) => {
  const range = { from: during('spike').from, to: during('waits').to };
  await open(page, '/', { ...range, view: 'cpu' });
  await button(page, 'Replay').click();
  const slice = page.getByLabel('Slice', { exact: true });
  await retry(async () => assert.ok(Number(await slice.inputValue()) >= 1));
  await button(page, 'Pause').click();
  const shows = async (name) => (await rowsOf(page, 'Function')).some((row) => row[0] === name);
  await slice.press('End');
  await settle(page);
  assert.ok((await shows('price_basket')) && !(await shows('rebuild_index')));
  await follow(page, button(page, 'End the replay'));
  assert.ok(await shows('rebuild_index'));
});

pageTest("a function's callers, callees and source lines come from the server", async (page) => {
  await open(page, `/pid/${pids.java}`, cpuDuring());
  await follow(page, button(page, 'Garbage.placeOrders'));
  const callers = page.getByRole('application', { name: 'Callers' });
  await callers.hover(await boxAt(callers, 0.5, 1, 'bottom'));
  assert.match(await page.getByRole('tooltip').textContent(), /^Garbage.main/);
  const lines = (await rowsOf(page, 'Line')).map(([name]) => name);
  const file = new URL('../workloads/java/Garbage.java', import.meta.url);
  const source = readFileSync(file, 'utf8');
  const line = 1 + source.split('\n').findIndex((text) => text.includes('new Order(last'));
  assert.ok(lines.includes(`Garbage.java:${line}`), lines.join());

  await page.getByLabel('Choose a folder').setInputFiles(new URL('.', file).pathname);
  await page.getByRole('table', { name: 'Source' }).waitFor();
  const [, self, total] = (await rowsOf(page, 'Line'))[lines.indexOf(`Garbage.java:${line}`)];
  const row = (await rowsOf(page, 'Source')).find((cells) => cells[2] === String(line));
  assert.deepEqual([row[0], row[1] || '0%'], [total, self]);
  assert.match(row[3], /new Order\(last/);
  await screenshot(page, 'source');
});

pageTest("waits and faults lead with the program's own function", async (page) => {
  const [kind, pid] = ['offcpu', pids.orders];
  await open(page, `/pid/${pid}`, { ...during(), view: kind });
  const [first] = await rowsOf(page, 'Function');
  assert.match(first[0], /^(rest|crew_run|wait_\w+)$/);
  await screenshot(page, 'own-waits');

  const shared = curl('profile', { pid, kind, format: 'html' });
  await open(page, `/pid/${pids.thumbnails}`, { ...during(), view: 'alloc' });
  assert.equal((await rowsOf(page, 'Function'))[0][0], 'cache_thumbnail');

  const path = `${stage.screenshots}/waits.html`;
  writeFileSync(path, shared);
  await page.goto(`file://${path}`);
  await retry(async () => {
    const rows = await rowsOf(page, 'Function');
    const own = new Map(rows.map(([name, share]) => [name, parseFloat(share)]));
    assert.ok(Math.abs(own.get(first[0]) - parseFloat(first[1])) < 0.11, rows[0].join());
  });
});

pageTest('a table that is cut says so, and sorting or searching finds the rest', async (page) => {
  // The daemon has fewer functions than the page's limit, so lower that.
  await page.route(/functions\?.*limit=2000(&|$)/, (route) =>
    route.continue({ url: route.request().url().replace('limit=2000', 'limit=20') }),
  );
  const names = async () => (await rowsOf(page, 'Function')).map(([name]) => name);
  await open(page, REDIS, cpuDuring('redis'));
  await page.getByText(/\d lighter functions not listed/).waitFor();
  assert.ok(!(await names()).includes('aeMain'));
  await follow(page, button(page, 'Total'));
  await retry(async () => assert.ok((await names()).includes('aeMain')));
  await page.goBack();
  await page.getByLabel('Search functions').fill('aeMain');
  await retry(async () => assert.deepEqual(await names(), ['aeMain']));
});

pageTest('zooming brings back what the server pruned', async (page) => {
  // The daemon has far fewer nodes than the page's limit, so lower that.
  await page.route(/max_nodes/, (route) => {
    const url = new URL(route.request().url());
    url.searchParams.set('max_nodes', url.searchParams.has('zoom') ? 40 : 3);
    return route.continue({ url: url.href });
  });
  const nextTree = async () => (await page.waitForResponse(/format=flat/)).json();
  const [coarse] = await Promise.all([nextTree(), open(page, `/pid/${pids.reports}`, cpuDuring())]);
  await page.getByLabel('Search functions').fill('main|start');
  await page.getByText(/^at least .* matched/).waitFor();

  const levels = coarse.nodes.frame.length;
  const canvas = page.getByRole('application', { name: 'Flame graph' });
  await Promise.all([nextTree(), canvas.click(await boxAt(canvas, 0.5, levels))]);
  await settle(page);
  assert.equal(
    await page.locator('.zoom-bar strong').textContent(),
    coarse.frames[coarse.nodes.frame.at(-1)].name,
  );
  const showsCallees = async () => {
    await canvas.hover(await boxAt(canvas, 0.5, levels + 1));
    assert.ok(await page.getByRole('tooltip').isVisible());
  };
  await retry(showsCallees);

  const [shared] = await Promise.all([page.waitForRequest(/format=flat/), page.reload()]);
  assert.equal(new URL(shared.url()).searchParams.get('zoom'), await parameter(page, 'zoom'));
  await retry(showsCallees);
});

pageTest("each entry of the timeline's key narrows the page to its part", async (page) => {
  const entry = (name) => page.locator('.series').getByRole('link', { name });
  const names = async () => (await rowsOf(page, 'Function')).map(([name]) => name);
  await open(page, `/pid/${pids.metrics}`, { ...during(), view: 'wall' });
  await follow(page, entry(/^sleep/));
  assert.equal(await page.getByLabel('Reason', { exact: true }).inputValue(), 'sleep');
  await page.goBack();
  await settle(page);
  await follow(page, entry(/^running/));
  assert.equal((await names())[0], 'flush_metrics');

  await open(page, REDIS, { ...during('redis'), by: 'mode' });
  await follow(page, entry(/^user/));
  assert.ok((await names()).length > 50 && !(await names()).includes('do_syscall_64'));
});

pageTest("the key's entries narrow the list of processes, or lead away from it", async (page) => {
  const entry = (name) => page.locator('.series').getByRole('link', { name });
  await open(page, '/', { ...during('redis'), by: 'name' });
  await follow(page, entry(/^redis-benchmark/));
  const names = (await rowsOf(page, 'Processes')).map(([name]) => name);
  assert.ok(
    names.length > 0 && !names.some((name) => name.startsWith('redis-server')),
    names.join(),
  );

  await open(page, '/', { ...during('redis'), by: 'mode' });
  await follow(page, entry(/^kernel/));
  await card(page, 'CPU flame graph').waitFor();
  await card(page, 'Scheduler profile').getByText('not filtered by match').waitFor();
});

pageTest('a storm is one series, and a search finds any of its runs', async (page) => {
  const runs = curlJson('processes', { comm: 'healthcheck' }).processes;
  const { pid } = runs.sort((a, b) => a.started - b.started)[0];
  await open(page, '/', during('short_lived'));
  const series = await page.locator('.series .name').allTextContents();
  assert.deepEqual(
    series.filter((name) => name.startsWith('healthcheck')),
    ['healthcheck'],
  );
  await page.getByLabel('Search processes').fill(String(pid));
  await retry(async () => {
    assert.match(
      (await rowsOf(page, 'Processes')).join('\n'),
      RegExp(`^healthcheck[^,]*,${pid},`, 'm'),
    );
  });
});

pageTest('a drag along a stripe of the heat map selects the stripe alone', async (page) => {
  const range = during('waits');
  await open(page, `/pid/${pids.metrics}`, { ...range, view: 'heatmap', kind: 'wall' });
  const cells = page.getByRole('application', { name: 'Heat map cells' });
  const { x, y, width } = await cells.boundingBox();
  await page.mouse.move(x + 2, y + 198);
  await page.mouse.down();
  await page.mouse.move(x + width - 2, y + 162);
  await page.mouse.up();
  await settle(page);
  const stripe = { from: range.from, to: range.to - 0.8, stripe: '200ms' };
  await card(page, 'Flame graph').getByText('ms 0 to 200 of each second').waitFor();
  const [striped, whole] = [stripe, range].map((span) =>
    curlJson('functions', { pid: pids.metrics, kind: 'wall', ...span }),
  );
  const flush = striped.functions.find(({ name }) => name === 'flush_metrics').total;
  const [, , total] = (await rowsOf(page, 'Function')).find(([name]) => name === 'flush_metrics');
  assert.ok(
    Math.abs(parseFloat(total.replace('>', '')) - (100 * flush) / striped.total) < 0.11,
    total,
  );
  assert.ok(striped.total < whole.total / 2, `${striped.total} of ${whole.total}`);
  await screenshot(page, 'stripe');
});

pageTest('a diff takes any other process as its baseline', async (page) => {
  await open(page, `/pid/${pids.metrics}`, { ...during(), view: 'diff' });
  await page.getByLabel('Baseline PID').fill(String(pids.reports));
  await page.keyboard.press('Enter');
  await retry(async () => {
    const changes = (await rowsOf(page, 'Changes')).map(([name, , change]) => change[0] + name);
    assert.deepEqual(
      changes.filter((row) => /rebuild_index|flush_metrics/.test(row)),
      ['+flush_metrics', '−rebuild_index'],
    );
  });
});

pageTest(
  'a view offers downloads that work, and a curl command that gives its data',
  async (page) => {
    await open(page, REDIS, { ...during('redis'), exclude: 'kernel' });
    const view = card(page, 'CPU flame graph');
    await button(view, 'Export').click();
    const command = await copiedBy(page, () => button(view, 'Copy command').click());
    const env = { PATH: process.env.PATH, TOKEN: stage.token };
    const expected = curl('profile', {
      ...during('redis'),
      pid: pids['redis-server'],
      exclude: 'kernel',
    });
    assert.equal(execSync(`${command} -sSf`, { env }).toString(), expected);

    const links = await view
      .locator('a[download]')
      .evaluateAll((all) => all.map(({ href }) => href));
    assert.equal(links.length, 10);
    for (const link of links) {
      const response = await page.request.get(link);
      assert.ok(response.ok() && (await response.body()).length > 1000, link);
    }
  },
);

pageTest('names full of markup stay text on every tab', async (page) => {
  const name = `<b>&"'$(x)`;
  await open(page, '/');
  await follow(page, processRow(page, name));
  assert.ok((await page.title()).startsWith(name));
  await openTab(page, 'CPU');
  await follow(page, button(page, '</script><img src=x onerror=alert(1)>'));
  assert.ok(await page.getByRole('application', { name: 'Callers' }).isVisible());
  await follow(page, card(page, 'Scheduler profile').getByRole('link', { name: `<img src=x>&"'` }));
  const titles = 'Summary,CPU,Off-CPU,Memory,Threads,Diff,Heat map,Scheduler,Wakers,Wall,Tenancy';
  for (const title of titles.split(',')) {
    await openTab(page, title);
    assert.equal(await page.locator('img, b, [role=alert]').count(), 0, page.url());
  }
});

pageTest('the page is sent with a policy that allows only its own files', async (page) => {
  await logIn(page);
  const policy = (await page.goto(stage.url)).headers()['content-security-policy'];
  assert.match(policy, /default-src 'none'/);
  assert.doesNotMatch(policy, /unsafe|\*|http/);
});

pageTest('errors and empty views say what is wrong', async (page) => {
  await open(page, REDIS, { ...cpuDuring(), thread: '(' });
  assert.match(await card(page, 'CPU flame graph').getByRole('alert').textContent(), /thread/);
  await page.goto(`${stage.url}/?from=teatime`);
  assert.match(await page.getByRole('alert').textContent(), /"from" is not a time: teatime/);

  await open(page, `/pid/${pids.reports}`, cpuDuring('redis'));
  await card(page, 'CPU flame graph').getByText('No samples here').waitFor();
  await follow(page, page.getByRole('link', { name: /did not run in this range/ }));
  assert.equal((await rowsOf(page, 'Function'))[0][0], 'rebuild_index');

  await page.context().clearCookies();
  await openTab(page, 'Wakers');
  assert.match(await card(page, 'Wakers').getByRole('alert').textContent(), /pilotlight url/);
  await logIn(page);
  await follow(page, button(card(page, 'Wakers'), 'Try again'));
  assert.equal(await card(page, 'Wakers').getByRole('alert').count(), 0);
});

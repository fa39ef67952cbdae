// Every view, in both themes and from a laptop's width to a phone's. The screenshots stay in build/screenshots.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { boxAt, pageTest, retry, rowsOf, screenshot, stage } from './browser.js';
import { card, cpuDuring, curl, curlJson, during, follow, open } from './dashboard.js';

const { pids } = stage;

const LAPTOP = { width: 1280, height: 720 };
const PHONE = 360;

/** Runs in the page: what is wider than the screen, and names that are cut to a few letters. */
function misfits() {
  const { scrollWidth, clientWidth } = document.documentElement;
  const names = document.querySelectorAll('td.wide:first-child, .named > .name');
  const cut = [...names].filter((it) => it.scrollWidth > it.clientWidth && it.clientWidth < 110);
  return [...(scrollWidth > clientWidth ? ['the page'] : []), ...cut.map((it) => it.textContent)];
}

const VIEWS = [
  ['processes', undefined],
  ['why', 'java'],
  ['cpu', 'java'],
  ['offcpu', 'redis-server'],
  ['wall', 'orders'],
  ['alloc', 'thumbnails'],
  ['scheduler', 'search'],
  ['tenancy', 'java'],
  ['wakers', 'orders'],
  ['heatmap', undefined],
  ['diff', 'checkout'],
  ['threads', 'orders'],
];

pageTest(
  'every view fits in both themes, and says how far to trust it',
  async (page) => {
    for (const [view, name] of VIEWS) {
      await open(page, name ? `/pid/${pids[name]}` : '/', { ...during(), view });
      for (const colorScheme of ['light', 'dark']) {
        await page.emulateMedia({ colorScheme });
        await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
        await screenshot(page, `${view}-${colorScheme}`);
      }
      for (const width of [PHONE, 960, LAPTOP.width]) {
        await page.setViewportSize({ ...LAPTOP, width });
        await retry(async () =>
          assert.deepEqual(await page.evaluate(misfits), [], `${view} at ${width}`),
        );
        if (width === PHONE) await screenshot(page, `${view}-phone`);
      }
      assert.deepEqual(await page.locator('.placeholder').allTextContents(), [], view);
      const cards = await page
        .locator('section.card:has(h2)')
        .evaluateAll((all) =>
          all.map((it) => [it.textContent, !!it.querySelector('.flame, .stack')]),
        );
      for (const [text, showsStacks] of cards) {
        assert.match(text, /Export.*\d:[\d.]+ – .*% lost/s, view);
        if (showsStacks) assert.match(text, /% incomplete.*% unnamed/, view);
      }
    }
  },
  { viewport: LAPTOP },
);

pageTest(
  "every menu opens within a phone's screen",
  async (page) => {
    await open(page, `/pid/${pids.orders}`, cpuDuring());
    for (const name of ['Share', 'Last', 'More', 'Filter', 'Options', 'Export']) {
      await page.getByRole('button', { name, exact: true }).first().click();
      await retry(async () => {
        const { x, width } = await page.locator('.popover').boundingBox();
        assert.ok(x >= 0 && x + width <= PHONE, `${name}: ${x} and ${width}`);
      });
      await page.keyboard.press('Escape');
    }
  },
  { viewport: { width: PHONE, height: 700 } },
);

pageTest(
  'redis-server under redis-benchmark shows all three views, as curl returns them',
  async (page) => {
    const selection = { ...during('redis'), pid: pids['redis-server'] };
    await open(page, `/pid/${selection.pid}`, cpuDuring('redis'));

    const { functions, total } = curlJson('functions', selection);
    const share = `${((100 * functions[0].self) / total).toFixed(1)}%`;
    assert.deepEqual((await rowsOf(page, 'Function'))[0].slice(0, 2), [functions[0].name, share]);
    assert.match(curl('profile', selection), /^redis-server;.*aeMain;.*processCommand/m);
    const canvas = page.getByRole('application', { name: 'Flame graph' });
    await canvas.hover(await boxAt(canvas, 0.5, 1));
    assert.match(await page.getByRole('tooltip').textContent(), /^redis-server.*Total(100|>?99)/);

    const [busiest] = curlJson('scheduler', selection).threads;
    const [scheduled] = await rowsOf(page, 'Threads by state');
    assert.equal(scheduled[0], `redis-server${busiest.tid}`);
    assert.match(scheduled[1], /On.CPU \d/);

    const [tenant] = curlJson('tenancy', selection).threads;
    const [placed] = await rowsOf(page, 'Threads by CPU');
    assert.deepEqual(
      placed[1].match(/CPU\d+/g),
      tenant.cpus.map(({ cpu }) => `CPU${cpu}`),
    );
    assert.equal(placed.at(-1), tenant.migrations.toLocaleString('en-US'));
  },
  { viewport: { width: 1440, height: 900 } },
);

pageTest('a thread that is still blocked shows with its stack', async (page) => {
  await open(page, `/pid/${pids['redis-server']}`, { view: 'offcpu' });
  await card(page, 'Still blocked')
    .getByText(/idle threads?, waiting for work/)
    .click();
  await retry(async () => {
    assert.match(await card(page, 'Still blocked').innerText(), /lock.*bio_.*cond_wait/s);
  });
  await page.getByLabel('Reason', { exact: true }).selectOption('disk');
  await card(page, 'Still blocked').getByText('No thread is in a long wait.').waitFor();
});

pageTest("a JVM's allocations show by type, in bytes or objects", async (page) => {
  await open(page, `/pid/${pids.allocating}`, { ...during(), view: 'alloc' });
  await screenshot(page, 'alloc-types');
  const shares = async () => {
    const rows = await rowsOf(page, 'Types');
    return Object.fromEntries(rows.map(([name, share]) => [name, parseFloat(share)]));
  };
  const { functions, total } = curlJson('functions', { pid: pids.allocating, kind: 'alloc' });
  const arrays = functions.find(({ name }) => name === 'long[]').total / total;
  assert.ok(Math.abs((await shares())['long[]'] - 100 * arrays) < 0.1);
  await follow(page, page.getByRole('button', { name: 'Objects' }));
  assert.ok((await shares())['Allocating$Order'] > 90);
});

pageTest("the button takes a JVM's histograms, and says that they pause it", async (page) => {
  await open(page, `/pid/${pids.allocating}`, { view: 'alloc', from: '-1m' });
  await page.getByRole('button', { name: /pauses the JVM/ }).click();
  await page.getByRole('button', { name: 'Waiting for the second histogram' }).waitFor();
  await card(page, 'Live memory flame graph').getByText("the JVM's class histogram").waitFor();
  await screenshot(page, 'memory');
});

pageTest('the button arms probes on a running process', async (page) => {
  await open(page, `/pid/${pids['redis-server']}`, { view: 'alloc', kind: 'alloc', from: '-1m' });
  await page.getByText('No probe was armed in this range').waitFor();
  await page.getByRole('button', { name: /^Arm probes/ }).click();
  await page.getByRole('button', { name: 'Probes are armed' }).waitFor();
  assert.equal(await page.getByText('No probe was armed').count(), 0);
  await page.reload();
  await page.getByRole('button', { name: 'Probes are armed' }).waitFor();
  await retry(async () => {
    execFileSync('redis-benchmark', ['-s', stage.redisSocket, '-n', 2000, '-d', 4096, '-t', 'set']);
    await open(page, `/pid/${pids['redis-server']}`, { view: 'alloc', kind: 'alloc' });
    assert.ok((await rowsOf(page, 'Function')).some(([name]) => name === 'readQueryFromClient'));
  });
});

// Every view, in both themes and at a laptop's width. The screenshots stay in build/screenshots.

import assert from 'node:assert/strict';
import { boxAt, pageTest, retry, rowsOf, screenshot, stage } from './browser.js';
import { card, curl, curlJson, during, open } from './dashboard.js';

const { pids } = stage;

const VIEWS = [
  ['processes', undefined],
  ['cpu', 'java'],
  ['offcpu', 'redis-server'],
  ['wall', 'orders'],
  ['alloc', 'thumbnails'],
  ['scheduler', 'search'],
  ['tenancy', 'java'],
  ['wakers', 'orders'],
  ['heatmap', undefined],
  ['diff', 'checkout'],
];

for (const colorScheme of ['light', 'dark']) {
  pageTest(
    `every view fits, and says how far to trust it, in the ${colorScheme} theme`,
    async (page) => {
      for (const [view, name] of VIEWS) {
        await open(page, name ? `/pid/${pids[name]}` : '/', { ...during(), view });
        await screenshot(page, `${view}-${colorScheme}`);
        const root = await page.evaluate(() => {
          const { dataset, scrollWidth, clientWidth } = document.documentElement;
          return { theme: dataset.theme, overflows: scrollWidth > clientWidth };
        });
        assert.deepEqual(root, { theme: colorScheme, overflows: false }, view);
        assert.deepEqual(await page.locator('.placeholder').allTextContents(), [], view);
        for (const each of await page.locator('section.card:has(h2)').all()) {
          assert.match(await each.textContent(), /Share.*% lost.*% incomplete.*% unnamed/s, view);
        }
      }
    },
    { colorScheme, viewport: { width: 1280, height: 720 } },
  );
}

pageTest(
  'redis-server under redis-benchmark shows all three views, as curl returns them',
  async (page) => {
    const selection = { ...during('redis'), pid: pids['redis-server'] };
    await open(page, `/pid/${selection.pid}`, during('redis'));
    await screenshot(page, 'dashboard');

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
  await retry(async () => {
    assert.match(await card(page, 'Still blocked').innerText(), /lock.*bio_.*cond_wait/s);
  });
  await page.getByLabel('Reason', { exact: true }).selectOption('disk');
  await card(page, 'Still blocked').getByText('No thread is in a long wait.').waitFor();
});

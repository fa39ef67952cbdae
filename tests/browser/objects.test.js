// What a process waited on, and the threads that are still blocked.

import assert from 'node:assert/strict';
import { pageTest, retry, rowsOf, screenshot, stage } from './browser.js';
import { card, follow, open, openTab, parameter } from './dashboard.js';

const { pids } = stage;

pageTest("a waiting process's page opens with the lock, its holder and why", async (page) => {
  const [why] = await Promise.all([
    page.waitForResponse(/api.v1.why/),
    open(page, `/pid/${pids.locks}`),
  ]);
  await screenshot(page, 'objects');
  assert.equal(await page.locator('section.card h2').first().textContent(), 'Summary');
  const { summary } = await why.json();
  assert.ok(
    (await card(page, 'Summary').innerText()).includes(summary.replaceAll('`', '')),
    summary,
  );
  assert.match((await rowsOf(page, 'Time')).join(), /waits for cache_lock/);
  await openTab(page, 'Off-CPU');
  const first = card(page, 'Waited on').getByRole('listitem').first();
  assert.match(
    await first.innerText(),
    /cache_lock.*by writer in rebuild_cache.*because.*sleeping in rebuild_cache/s,
  );

  await follow(page, first.getByRole('link', { name: 'cache_lock' }));
  assert.equal(await parameter(page, 'object'), '^cache_lock$');
  await retry(async () => assert.ok((await rowsOf(page, 'Function')).length > 0));
});

pageTest("a JVM's idle threads do not crowd out the blocked one", async (page) => {
  await open(page, `/pid/${pids.java}`, { view: 'offcpu' });
  const blocked = card(page, 'Still blocked');
  const before = await blocked.innerText();
  assert.match(before, /blocked-entering-a-monitor.*Blocked\.inner/s);
  assert.doesNotMatch(before, /Finalizer/);
  await screenshot(page, 'blocked');

  await blocked.getByText(/idle threads, waiting for work/).click();
  const more = blocked.getByRole('button', { name: /^Show more/ });
  while (await more.count()) await more.first().click();
  assert.match(await blocked.innerText(), /Finalizer/);
});

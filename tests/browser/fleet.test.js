// A fleet's pages: from the list of services to what a canary changed, and on to one host.

import assert from 'node:assert/strict';
import { pageTest, screenshot, stage } from './browser.js';
import { card, during, follow, open, parameter } from './dashboard.js';

/** A summary takes dozens of queries, on a machine that may be busy. */
const PATIENCE_MS = 60_000;

const canary = { host: stage.hosts[2], pod: `shop/${stage.pods[2]}` };

const link = (within, name) => within.getByRole('link', { name, exact: true });
const row = (page, title, hasText) => card(page, title).getByRole('row').filter({ hasText });

pageTest('the front page leads to a canary, and to what it changed', async (page) => {
  page.setDefaultTimeout(PATIENCE_MS);
  await open(page, '/');
  const cart = row(page, 'Services', canary.pod);
  assert.equal(await link(cart, '3').count(), 2);
  assert.match(await row(page, 'Costliest functions', 'price_basket').innerText(), /cart.*report/s);
  assert.match(await page.getByRole('group', { name: 'Hosts' }).innerText(), /3 hosts.*with gaps/s);
  await screenshot(page, 'fleet');

  await follow(page, link(cart, '3').first());
  const first = card(page, 'Hosts and pods').getByRole('row').nth(1);
  assert.match(await first.innerText(), /web'3<b>.*validate_coupons/s);
  await screenshot(page, 'fleet-peers');

  await follow(page, link(first, 'Compare with peers'));
  assert.equal(await parameter(page, 'base_pod'), `!${canary.pod}`);
  const change = card(page, 'Largest changes').getByRole('row').nth(1);
  assert.match(await change.innerText(), /validate_coupons/);
  await screenshot(page, 'fleet-canary');
});

pageTest("a service's page has its summary, and every tab answers", async (page) => {
  page.setDefaultTimeout(PATIENCE_MS);
  await open(page, '/');
  await follow(page, link(card(page, 'Services'), 'ledger'));
  assert.match(await card(page, 'Summary').innerText(), /cache_lock/);
  await screenshot(page, 'fleet-service');
  const shown = {
    CPU: /CPU flame graph/,
    'Off-CPU': /held .* by writer/s,
    Wall: /look_up/,
    Memory: /Live memory flame graph/,
    Scheduler: /reader-1/,
  };
  for (const [name, text] of Object.entries(shown)) {
    await follow(page, link(page.getByRole('navigation', { name: 'Views' }), name));
    assert.match(await page.getByRole('main').innerText(), text);
    assert.equal(await page.getByRole('alert').count(), 0, name);
  }
});

pageTest("a view that needs one host's detail links to that host", async (page) => {
  page.setDefaultTimeout(PATIENCE_MS);
  await open(page, '/', { ...during(), service: 'ledger', view: 'threads' });
  const url = new URL(await link(page, 'Open on the host').getAttribute('href'));
  assert.equal(url.origin, 'https://web-1.example:7420');
  assert.deepEqual(Object.fromEntries(url.searchParams), {
    service: 'ledger',
    view: 'threads',
    from: String(during().from),
    to: String(during().to),
  });
});

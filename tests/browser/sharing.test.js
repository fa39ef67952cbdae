// A link or a snapshot opens on exactly what its sender saw, also through a login.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after } from 'node:test';
import { copiedBy, pageTest, retry, rowsOf, screenshot, settle, stage } from './browser.js';
import { during, open } from './dashboard.js';

const { pids } = stage;
const directory = mkdtempSync(`${tmpdir()}/pilotlight-sharing-`);
after(() => rmSync(directory, { recursive: true }));

const button = (page, name) => page.getByRole('button', { name, exact: true }).first();
const canControl = async (page) =>
  (await (await page.request.get(`${stage.url}/api/v1/status`)).json()).can_control;

async function seen(page, table) {
  await page.getByRole('table', { name: table, exact: true }).waitFor();
  await settle(page);
  return [await page.getByRole('heading', { level: 1 }).innerText(), await rowsOf(page, table)];
}

/** Returns a link to a view whose address needs escaping, and what that view shows. */
async function share(page, label) {
  const view = { ...during('waits'), view: 'offcpu', thread: '^(wait|hold)er+', search: 'a|"&e' };
  await open(page, `/pid/${pids.orders}`, view);
  const shown = await seen(page, 'Function');
  assert.ok(shown[1].length > 0);
  await button(page, 'Share').click();
  return [await copiedBy(page, () => button(page, label).click()), shown];
}

/** As from a chat, for which the browser holds the cookie back. */
async function followFromAnotherSite(page, link) {
  await page.goto(`data:text/html,${encodeURIComponent(`<a href="${link}">look</a>`)}`);
  await page.getByRole('link').click();
}

pageTest('a link keeps its page through a login, and through a wrong token', async (page) => {
  const [link, shown] = await share(page, 'Copy link');
  await page.context().clearCookies();
  await page.goto(link);
  await page.getByLabel('Token').fill('wrong');
  await button(page, 'Log in').click();
  await page.getByText('That token is wrong').waitFor();
  await screenshot(page, 'login');
  await page.getByLabel('Token').fill(`${stage.url}/login?token=${stage.token}`);
  await button(page, 'Log in').click();
  assert.deepEqual(await seen(page, 'Function'), shown);

  await followFromAnotherSite(page, link);
  assert.deepEqual(await seen(page, 'Function'), shown);
});

pageTest('a read-only link needs no login, and leaves a full one as it is', async (page) => {
  const [link, shown] = await share(page, 'Copy read-only link');
  assert.ok(!link.includes(stage.token));
  await followFromAnotherSite(page, link);
  assert.deepEqual(await seen(page, 'Function'), shown);
  assert.equal(await canControl(page), true);

  await page.context().clearCookies();
  await followFromAnotherSite(page, link);
  assert.deepEqual(await seen(page, 'Function'), shown);
  assert.equal(await canControl(page), false);
  assert.equal((await page.request.post(`${stage.url}/api/v1/share`)).status(), 403);
});

/** Downloads the page's snapshot, and calls `look` with another page on the server of that. */
async function inSnapshot(page, look) {
  await button(page, 'Share').click();
  const link = page.getByRole('link', { name: 'Download a snapshot' });
  const [download] = await Promise.all([page.waitForEvent('download'), link.click()]);
  await download.saveAs(`${directory}/snapshot.db`);
  const flags = ['--db', `${directory}/snapshot.db`, '--no-auth', '--listen', '127.0.0.1:0'];
  const server = spawn(stage.pilotlight, ['serve', ...flags]);
  const ended = once(server, 'exit');
  let log = '';
  server.stderr.on('data', (text) => (log += text));
  try {
    const other = await page.context().newPage();
    await other.goto(await retry(() => /http:\S+(?=\n)/.exec(log)[0]));
    await look(other);
  } finally {
    server.kill();
    await ended;
  }
}

pageTest('the snapshot of a summary has what it was compared with', async (page) => {
  await open(page, `/pid/${pids.checkout}`, during('deploy'));
  const shown = await seen(page, 'Time');
  const baseline = async (each) =>
    /previous run, PID \d+|span before|nothing earlier/.exec(
      await each.locator('.summary').innerText(),
    )[0];
  await inSnapshot(page, async (other) => {
    assert.deepEqual(await seen(other, 'Time'), shown);
    assert.equal(await baseline(other), await baseline(page));
  });
});

pageTest('the snapshot of a diff opens on that diff', async (page) => {
  await open(page, `/pid/${pids.checkout}`, { ...during('deploy'), view: 'diff' });
  const shown = await seen(page, 'Changes');
  await inSnapshot(page, async (other) => assert.deepEqual(await seen(other, 'Changes'), shown));
});

pageTest(
  'a snapshot has the processes that were found, and a range that starts in a gap',
  async (page) => {
    const from = Math.ceil(stage.spans.gap[0] * 10) / 10 + 1;
    await open(page, '/', { from, to: during('waits').to, find: 'orders' });
    const names = async (each) => (await seen(each, 'Processes'))[1].map((row) => row.slice(0, 2));
    const [shown, range] = [await names(page), await page.getByLabel('Time range').inputValue()];
    const gaps = (each) => each.locator('.series [title]', { hasText: 'not collected' });
    await inSnapshot(page, async (other) => {
      await other.getByLabel('Search processes').fill('');
      assert.deepEqual(await names(other), shown);
      // Past midnight the field gains the date.
      const clock = (text) => text.replace(/\d{4}-\d\d-\d\d /g, '');
      assert.equal(clock(await other.getByLabel('Time range').inputValue()), clock(range));
      assert.equal(await gaps(other).getAttribute('title'), await gaps(page).getAttribute('title'));
    });
  },
);

pageTest('Share says that a long snapshot has less detail', async (page) => {
  await open(page, '/', { from: '-1h' });
  await button(page, 'Share').click();
  await page.getByText('only the totals of each minute').waitFor();
});

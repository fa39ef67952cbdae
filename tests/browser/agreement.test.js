// The table, the search and the offline page give each function of a real JVM the API's figures.

import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after } from 'node:test';
import { pageTest, rowsOf, settle, stage } from './browser.js';
import { curl, curlJson, during, open } from './dashboard.js';

const directory = mkdtempSync(`${tmpdir()}/pilotlight-agreement-`);
after(() => rmSync(directory, { recursive: true }));

const shape = { ...during('garbage'), include: 'v8' };
const selection = { ...shape, pid: stage.pids.java };
const { functions, total } = curlJson('functions', { ...selection, limit: 100_000 });
const percent = (weight) => (100 * weight) / total;

/** The page rounds to 0.1%, and a file has whole samples. */
function assertShare(text, weight, name) {
  const shown = Number(/[\d.]+/.exec(text)[0]);
  assert.ok(Math.abs(shown - percent(weight)) <= 0.101, `${name}: ${text}, not ${percent(weight)}`);
}

async function checkTable(page) {
  const more = page.locator('aside').getByRole('button', { name: /^Show more/ });
  while (await more.isVisible()) await more.click();
  const names = await page
    .locator('table[aria-label=Function] tbody button')
    .evaluateAll((buttons) => buttons.map(({ title }) => title.split('\n')[0]));
  const rows = (await rowsOf(page, 'Function')).map((cells, at) => [names[at], ...cells.slice(1)]);
  assert.deepEqual([...names].sort(), functions.map(({ name }) => name).sort());
  for (const { name, self, total } of alone()) {
    const row = rows.find(([shown]) => shown === name);
    assertShare(row[1], self, name);
    assertShare(row[2], total, name);
  }
}

/** A search for a name that two functions have finds both. */
function alone() {
  const counts = new Map();
  for (const { name } of functions) counts.set(name, (counts.get(name) ?? 0) + 1);
  return functions.filter(({ name }) => counts.get(name) === 1);
}

async function checkSearch(page) {
  const wanted = alone().filter((row, at) => stage.everyFunction || at < 50 || at % 10 === 0);
  const shares = await page.getByLabel('Search functions').evaluate(
    async (field, names) => {
      const texts = [];
      for (const name of names) {
        field.value = name;
        field.dispatchEvent(new Event('input'));
        await new Promise((resolve) => setTimeout(resolve));
        texts.push(document.querySelector('.matched').textContent);
      }
      return texts;
    },
    wanted.map(({ name }) => name),
  );
  wanted.forEach(({ name, total }, at) => {
    assert.match(shares[at], /^[<>\d.]+% matched by exact name$/, name);
    assertShare(shares[at], total, name);
  });
}

pageTest("the dashboard's table and search have each function once", async (page) => {
  assert.ok(functions.length > 100, `${functions.length} functions`);
  const java = alone().filter(({ category }) => category === 'app' || category === 'core');
  assert.ok(java.length > 0, 'it has Java frames');
  await open(page, `/pid/${selection.pid}`, { ...shape, view: 'cpu' });
  if (functions.length > 2000) {
    await page.getByText(/lighter functions not listed/).waitFor();
    await page.getByRole('link', { name: 'List all' }).click();
    await settle(page);
  }
  await checkTable(page);
  await checkSearch(page);
});

pageTest("the offline page's table and search have the same", async (page) => {
  writeFileSync(`${directory}/java.html`, curl('profile', { ...selection, format: 'html' }));
  await page.goto(`file://${directory}/java.html`);
  assert.match(await page.title(), / · javac? · \d{4}-\d\d-\d\d [\d:]+ UTC · for \d/);
  await checkTable(page);
  await checkSearch(page);
});

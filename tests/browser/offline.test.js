// The page that `--format html` writes, opened from disk, on profiles whose answers are known.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after } from 'node:test';
import { boxAt, copiedBy, pageTest, retry, rowsOf, screenshot, stage } from './browser.js';

const directory = mkdtempSync(`${tmpdir()}/pilotlight-offline-`);
after(() => rmSync(directory, { recursive: true }));

const SHOP = [
  'main;handle;parse 30',
  'main;handle;parse;copy_to_user_[k] 10',
  'main;handle;walk;walk;walk;parse 20',
  'main;render 40',
];

async function openProfile(page, lines, ...flags) {
  const file = `${directory}/${process.hrtime.bigint()}.html`;
  const input = `${lines.join('\n')}\n`;
  execFileSync(stage.pilotlight, ['convert', '-o', file, ...flags], { input });
  await page.goto(`file://${file}`);
  return page.getByRole('application', { name: 'Flame graph' });
}

const expectRows = (page, rows) =>
  retry(async () => assert.deepEqual(await rowsOf(page, 'Function'), rows));

const expectText = (locator, pattern) =>
  retry(async () => assert.match(await locator.textContent(), pattern));

async function pointAt(page, canvas, across, depth, root = 'bottom') {
  await canvas.hover(await boxAt(canvas, across, depth, root));
  return page.getByRole('tooltip');
}

async function setOption(page, name) {
  await page.getByRole('button', { name: 'Options' }).click();
  await page.getByLabel(name).click();
  await page.keyboard.press('Escape');
}

pageTest('shares on the stack and on top of it count recursion once', async (page) => {
  const canvas = await openProfile(page, SHOP);
  await expectRows(page, [
    ['parse', '50.0%', '60.0%'],
    ['render', '40.0%', '40.0%'],
    ['copy_to_user', '10.0%', '10.0%'],
    ['main', '0%', '100%'],
    ['handle', '0%', '60.0%'],
    ['walk', '0%', '20.0%'],
  ]);
  await expectText(await pointAt(page, canvas, 0.1, 3), /^parse.*Total40.0%.*Self30.0%/);
  await expectText(page.locator('tr.linked'), /^parse/);
});

pageTest('a search gives the share under its matches', async (page) => {
  await openProfile(page, SHOP);
  await page.getByLabel('Search functions').fill('^(walk|parse)$');
  await expectText(page.locator('.matched'), /^60.0% matched/);
  await page.getByLabel('Search functions').fill('render(');
  await expectText(page.locator('.matched'), /^0% matched/);
});

pageTest('a search takes a pasted name, skips the process, and sees callers', async (page) => {
  const sample = (...names) => [
    'shop 7 1.0: 1 cycles:',
    ...names.map((name) => `\t10 ${name} (/a)`),
    '',
  ];
  const stacks = [['(*T).get', 'load'], ['(*T).getAll', 'load'], ['(*T).get', 'save'], ['save']];
  await openProfile(
    page,
    stacks.flatMap((names) => sample(...names)),
  );
  const search = async (text, pattern) => {
    await page.getByLabel('Search functions').fill(text);
    await expectText(page.locator('.matched'), pattern);
  };
  await search('shop', /^0% matched/);
  await search('(*T).get', /^50.0% matched by exact name/);
  await page.getByRole('button', { name: '(*T).get', exact: true }).click();
  await search('load', /^25.0% matched in callers/);
});

pageTest('a file that starts inverted, or on one function, still has every stack', async (page) => {
  const canvas = await openProfile(page, SHOP, '--invert');
  await expectText(await pointAt(page, canvas, 0.3, 1), /^parse.*Total50.0%/);
  assert.deepEqual((await rowsOf(page, 'Function'))[0], ['parse', '50.0%', '60.0%']);
  await page.getByRole('button', { name: 'Inverted' }).click();
  await expectText(await pointAt(page, canvas, 0.3, 1), /^main.*Total100%/);

  await openProfile(page, SHOP, '--function', 'parse');
  const callers = page.getByRole('application', { name: 'Callers' });
  await expectText(await pointAt(page, callers, 0.2, 1), /^handle.*Total40.0%/);
});

pageTest('two functions of one name have their own rows and lines', async (page) => {
  const sample = (place) => ['shop 7 1.0: 1 cycles:', '\t10 step (/a)', `  ${place}`, ''];
  await openProfile(page, ['a.c:7', 'a.c:7', 'a.c:9', 'b.c:7'].flatMap(sample));
  await expectRows(page, [
    ['step a.c', '75.0%', '75.0%'],
    ['step b.c', '25.0%', '25.0%'],
  ]);
  await page.getByRole('button', { name: 'step a.c' }).click();
  await page.getByText('a.c:7').click();
  assert.deepEqual(await rowsOf(page, 'Line'), [
    ['a.c:7', '50.0%', '50.0%'],
    ['a.c:9', '25.0%', '25.0%'],
  ]);
});

pageTest("a function's source comes from the viewer's file, and stays text", async (page) => {
  const sample = (line) => ['shop 7 1.0: 1 cycles:', '\t10 step (/a)', `  /src/a.c:${line}`, ''];
  await openProfile(page, [2, 2, 2, 3].flatMap(sample), '--function', 'step');
  const supply = (text) =>
    page
      .getByLabel('Choose the file')
      .setInputFiles({ name: 'a.c', mimeType: 'text/plain', buffer: Buffer.from(text) });
  await supply('int step() {\r\n  <img src=x>;\r\n  rest();\r\n}\r\n');
  await retry(async () =>
    assert.deepEqual(await rowsOf(page, 'Source'), [
      ['', '', '1', 'int step() {'],
      ['75.0%', '75.0%', '2', '  <img src=x>;'],
      ['25.0%', '25.0%', '3', '  rest();'],
      ['', '', '4', '}'],
    ]),
  );
  assert.equal(await page.getByRole('alert').count(), 0);
  await supply('int step() {\n}\n');
  await expectText(page.getByRole('alert'), /may not be the version that ran. Line 3 has samples/);
});

pageTest('a diff leads with what grew, and has both sides of each function', async (page) => {
  const name = '</script>check';
  writeFileSync(`${directory}/old`, `main;parse 2000\nmain;${name} 1000\nmain;write 2000\n`);
  const lines = ['main;parse 2000', `main;${name} 2000`, 'main;write 2000'];
  await openProfile(page, lines, '--diff', '--scale=none', `${directory}/old`, '-');
  await page.getByText('The baseline is not scaled.').waitFor();
  const changes = (await rowsOf(page, 'Changes')).map((cells) => cells.slice(0, 6));
  assert.deepEqual(changes, [[name, '', '+1,000', '1,000', '2,000', '20.0% → 33.3%']]);
  const row = (await rowsOf(page, 'Function')).find(([shown]) => shown === name);
  assert.deepEqual(row.slice(1), ['2,000', '2,000', '1,000', '+1,000']);
  await screenshot(page, 'offline-diff');
  await page.getByRole('link', { name }).click();
  await page.getByRole('button', { name: '%', exact: true }).click();
  await page.getByText("×2 its baseline: 16.7% → 33.3% of the selection's total").waitFor();
});

pageTest("a diff's changes are in the unit of its files", async (page) => {
  const profile = (count) =>
    JSON.stringify({
      shared: { frames: [{ name: 'work' }] },
      profiles: [
        { unit: 'milliseconds', samples: Array(count).fill([0]), weights: Array(count).fill(2) },
      ],
    });
  writeFileSync(`${directory}/old.json`, profile(500));
  await openProfile(page, [profile(1500)], '--diff', '--scale=none', `${directory}/old.json`, '-');
  await retry(async () => {
    assert.deepEqual((await rowsOf(page, 'Changes'))[0].slice(2, 5), ['+2 s', '1 s', '3 s']);
  });
});

pageTest('a zoom survives a reload, and Back undoes it', async (page) => {
  const canvas = await openProfile(page, SHOP);
  await canvas.click(await boxAt(canvas, 0.5, 3, 'bottom'));
  await page.reload();
  await expectText(await pointAt(page, canvas, 0.95, 6), /^parse.*Total20.0%/);
  const copy = () => page.getByRole('button', { name: 'Copy stack' }).click();
  assert.equal(await copiedBy(page, copy), 'main\nhandle\nwalk');
  await page.goBack();
  await expectText(page.locator('.zoom-bar'), /^all/);
});

pageTest("a hidden frame's time goes to its caller", async (page) => {
  await openProfile(page, SHOP);
  await page.getByLabel('kernel').uncheck();
  await retry(async () => {
    assert.deepEqual((await rowsOf(page, 'Function'))[0], ['parse', '60.0%', '60.0%']);
  });
});

pageTest('inverting, collapsing and the icicle keep the weights', async (page) => {
  const canvas = await openProfile(page, SHOP);
  await setOption(page, 'Collapse recursion');
  await expectText(await pointAt(page, canvas, 0.5, 4), /^parse.*Total20.0%/);
  await page.getByRole('button', { name: 'Inverted' }).click();
  await page.getByRole('button', { name: 'Icicle' }).click();
  await expectText(await pointAt(page, canvas, 0.3, 1, 'top'), /^parse.*Total50.0%/);
  await expectText(await pointAt(page, canvas, 0.55, 2, 'top'), /^walk.*Total20.0%/);
});

pageTest("a table's row leads to the function's callers and callees", async (page) => {
  await openProfile(page, SHOP);
  await page.getByRole('button', { name: 'parse' }).click();
  const graph = (name) => page.getByRole('application', { name });
  await expectText(await pointAt(page, graph('Callers'), 0.2, 1), /^handle.*Total40.0%/);
  await expectText(await pointAt(page, graph('Callees'), 0.1, 1, 'top'), /^copy_to.*Total10.0%/);
});

pageTest('the keyboard walks, zooms and copies', async (page) => {
  const canvas = await openProfile(page, SHOP);
  await canvas.focus();
  for (const key of ['ArrowUp', 'ArrowUp', 'ArrowRight']) {
    await page.keyboard.press(key, { delay: 20 });
  }
  await expectText(page.getByRole('tooltip'), /^render/);
  assert.equal(await copiedBy(page, () => page.keyboard.press('c')), 'main\nrender');
  await page.keyboard.press('Enter');
  await expectText(page.locator('.zoom-bar'), /^render/);
  await page.keyboard.press('Escape');
  await expectText(page.locator('.zoom-bar'), /^all/);
});

pageTest('tiers merge until they are asked apart, and can be highlighted', async (page) => {
  const sample = (tier) => [
    'node 7 1.000000: 1 cpu-clock:',
    `\t1000 JS:${tier}render /srv/app.js:12:3+0x10 (/tmp/perf-7.map)`,
    '',
  ];
  const canvas = await openProfile(page, [...'***~'].flatMap(sample));
  await expectText(await pointAt(page, canvas, 0.5, 2), /^render.*Total100%/);
  await page.getByRole('button', { name: 'Options' }).click();
  await page.getByLabel('Highlight').selectOption('unoptimized');
  await expectText(page.locator('.matched'), /^25.0% matched/);
});

pageTest('names full of markup stay text', async (page) => {
  const name = '</script><img src=x onerror=alert(1)><!--';
  const canvas = await openProfile(page, [`main;${name} 1`], '--title', name);
  await expectText(await pointAt(page, canvas, 0.5, 2), /^<\/script><img/);
  assert.equal(await page.getByRole('heading').textContent(), name);
  assert.equal(await page.locator('img').count(), 0);
});

pageTest('the theme follows its flag, and its button', async (page) => {
  await openProfile(page, SHOP, '--theme', 'dark');
  const background = () =>
    page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
  assert.equal(await background(), 'dark');
  await screenshot(page, 'offline-dark');
  await page.getByRole('button', { name: 'Switch to the light theme' }).click();
  await retry(async () => assert.equal(await background(), 'light'));
  await screenshot(page, 'offline-light');
});

pageTest('200,000 nodes and 1,000 levels can be reached to the last', async (page) => {
  const deep = Array.from({ length: 1000 }, (_, level) => `level${level}`).join(';');
  const wide = Array.from({ length: 100_000 }, (_, n) => `wide;group${n % 300};f${n};leaf 1`);
  const canvas = await openProfile(page, [`${deep} 100000`, ...wide]);
  await page.getByRole('button', { name: 'Icicle' }).click();
  await page.locator('.flame').evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await retry(async () => {
    const tooltip = await pointAt(page, canvas, 0.25, 0);
    assert.match(await tooltip.textContent({ timeout: 1000 }), /^level999.*Self50.0%/);
  });
  await page.getByRole('button', { name: 'Inverted' }).click();
  await page.getByLabel('Search functions').fill('^f\\d*[05]$');
  await expectText(page.locator('.matched'), /^10.0% matched/);
});

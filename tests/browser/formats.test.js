// What `convert` writes, in the viewers that people open it with: speedscope, d3-flame-graph, and
// the browser itself for the SVGs.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after } from 'node:test';
import { pageTest, retry, stage } from './browser.js';

const ROOT = new URL('../../', import.meta.url);
const directory = mkdtempSync(`${tmpdir()}/pilotlight-formats-`);
after(() => rmSync(directory, { recursive: true }));

// `write` comes last in every order, which is the sample that viewers tend to lose.
const SHOP = 'main;parse;parse 5000\nmain;render /a.js:3_[j];<b>& 3000\nmain;write 2000\n';

function convert(name, ...inputs) {
  const paths = inputs.map((text, index) => {
    writeFileSync(`${directory}/${index}.folded`, text);
    return `${directory}/${index}.folded`;
  });
  execFileSync(stage.pilotlight, ['convert', '-o', `${directory}/${name}`, ...paths]);
  return `${directory}/${name}`;
}

for (const name of ['shop.cpuprofile', 'shop.speedscope.json']) {
  pageTest(`speedscope shows each function's total and self share in ${name}`, async (page) => {
    await page.goto(new URL('node_modules/speedscope/dist/release/index.html', ROOT).href);
    await page.locator('input[type=file]').setInputFiles(convert(name, SHOP));
    await page.getByText('Sandwich').click();
    await retry(async () => {
      const rows = await page.locator('tr:has(td)').allTextContents();
      const shares = rows.map((row) => /\((.*?)%\).*\((.*?)%\)(\S+)/.exec(row).slice(1).join(' '));
      assert.deepEqual(shares.sort(), [
        '100 <0.01 main',
        '20 20 write',
        '30 30 <b>&',
        '30 <0.01 render',
        '50 50 parse',
      ]);
    });
  });
}

pageTest("convert reads a trace of Chromium's", async (page) => {
  const browser = page.context().browser();
  const path = `${directory}/trace.json`;
  await browser.startTracing(page, { path });
  await page.evaluate('(function hot() { for (let i = 0; i < 3e8; i++); })()');
  await browser.stopTracing();

  const chunks = JSON.parse(readFileSync(path)).traceEvents.filter(
    ({ name }) => name === 'ProfileChunk',
  );
  const parts = chunks.map(({ args }) => args.data.cpuProfile ?? {});
  const nodes = parts.flatMap((part) => part.nodes ?? []);
  const ids = nodes.filter((node) => node.callFrame.functionName === 'hot').map(({ id }) => id);
  const count = parts.flatMap((part) => part.samples ?? []).filter((id) => ids.includes(id)).length;
  const flags = ['--format=folded', '--weight=count', '--match=^hot$'];
  const folded = execFileSync(stage.pilotlight, ['convert', ...flags, path]).toString();
  // A sample that comes before the one before it has no time of its own.
  const read = Number(/^CrRendererMain;.*;hot (\d+)$/m.exec(folded)[1]);
  assert.ok(read > 0.9 * count && read <= count, `${read} of ${count}`);
});

pageTest('d3-flame-graph draws the json in proportion', async (page) => {
  const source = `import flamegraph from 'd3-flame-graph';
    import { select } from 'd3-selection';
    import tree from '${convert('shop.json', SHOP)}';
    select('body').datum(tree).call(flamegraph().width(1000).transitionDuration(0));`;
  const content = execFileSync('esbuild', ['--bundle', '--loader:.css=empty'], {
    input: source,
    cwd: ROOT,
  }).toString();
  await page.addScriptTag({ content });
  await retry(async () => {
    const widths = await page
      .locator('g.frame')
      .evaluateAll((boxes) =>
        boxes.map((box) => [box.getAttribute('name'), box.getAttribute('width')]),
      );
    assert.deepEqual(Object.fromEntries(widths.map(([name, width]) => [name, Math.round(width)])), {
      root: 1000,
      main: 1000,
      parse: 500,
      'render /a.js:3_[j]': 300,
      '<b>&': 300,
      write: 200,
    });
  });
});

const boxOf = (page, name) =>
  page
    .locator('#boxes g')
    .filter({ hasText: `${name} (` })
    .last();

/** The share of the picture's width that a box takes, in percent. */
const expectWidth = (page, name, percent) =>
  retry(async () => {
    const width = await boxOf(page, name).locator('rect').getAttribute('width');
    assert.equal(Math.round(width / 11.8), percent);
  });

pageTest('the SVG zooms and searches by itself', async (page) => {
  await page.addInitScript(() => (window.prompt = () => 'parse|<b>'));
  await page.goto(`file://${convert('shop.svg', SHOP)}`);
  await page.locator('#search').click();
  assert.equal(await page.locator('#status').textContent(), 'Matched 80.00%');
  assert.equal(await page.locator('.found').count(), 3);
  await boxOf(page, '_[j]').click();
  await expectWidth(page, '<b>&', 100);
  assert.equal(await boxOf(page, 'write').isVisible(), false);
  assert.equal(await boxOf(page, 'main').isVisible(), true);
  await page.keyboard.press('Escape');
  await expectWidth(page, '<b>&', 30);
  await boxOf(page, 'write').hover();
  assert.equal(await page.locator('#details').textContent(), 'write (2000, 20.00%)');
});

pageTest('the animated SVG steps, plays and pauses on one scale', async (page) => {
  await page.clock.install();
  await page.goto(`file://${convert('a.animated.svg', 'a 10\n', 'a 20\nb 80\n', 'a 50\n')}`);
  const status = () => page.locator('#status').textContent();
  await page.clock.pauseAt(Date.now() + 60_000);
  await expectWidth(page, 'a', 10);
  await page.locator('#step').click();
  await page.clock.runFor(1000);
  await expectWidth(page, 'b', 80);
  await page.locator('#play').click();
  await page.clock.runFor(1000);
  await expectWidth(page, 'a', 50);
  await page.clock.runFor(2000);
  assert.equal(await status(), 'Step 1 of 3');
  await page.getByText('Pause', { exact: true }).click();
  await page.clock.runFor(10_000);
  assert.equal(await status(), 'Step 1 of 3');
  await page.locator('#back').click();
  assert.equal(await status(), 'Step 3 of 3');
});

// The Threads tab, on a server with a thousand polling threads and one slow request.

import assert from 'node:assert/strict';
import { pageTest, retry, screenshot, settle, stage } from './browser.js';
import { card, during, follow, open, parameter } from './dashboard.js';

const { pids, stall } = stage;
const canvasOf = (page) => page.getByRole('application', { name: 'Threads over time' });
const openThreads = (page) => open(page, `/pid/${pids.server}`, { ...during(), view: 'threads' });

pageTest('the longest wait leads to its lane, its stack and its waker', async (page) => {
  await openThreads(page);
  const first = card(page, 'Longest waits')
    .getByRole('listitem')
    .filter({ hasText: 'save_order' })
    .first();
  assert.match(
    await first.innerText(),
    /^\d+ ms lock.*worker.*save_order.*compactor.*compact_orders/s,
  );
  await follow(page, first.getByTitle('Show it on its lane'));

  const name = page.locator('[aria-label=Lanes] > [aria-current=true]');
  assert.equal(await name.textContent(), `worker${stall.tid}`);
  const [lane, canvas] = [await name.boundingBox(), await canvasOf(page).boundingBox()];
  assert.ok(lane.y > 0 && lane.y < page.viewportSize().height, 'the lane is in view');
  const position = { x: canvas.width / 2, y: lane.y - canvas.y + lane.height / 2 };
  await canvasOf(page).hover({ position });
  const tooltip = await page.getByRole('tooltip').innerText();
  assert.match(
    tooltip,
    /^Blocked for \d+ ms.*save_order.*Woken by compactor \d+ in compact_orders/s,
  );
  await canvasOf(page).click({ position });
  assert.match(await page.getByLabel('Chosen span').innerText(), /save_order.*compact_orders/s);
  await screenshot(page, 'threads-stall');

  for (let step = 0; step < 12; step++) await canvasOf(page).press('+');
  await retry(async () => {
    const [from, to] = (await parameter(page, 'moment')).split('_').map(Number);
    assert.equal(Math.round((to - from) * 1000), 1);
  });
  await settle(page);
  assert.match(
    await card(page, 'Threads').getByRole('status').textContent(),
    /^1 ms of 1,0\d\d threads/,
  );
});

pageTest('a thousand lanes scroll and zoom by drawing only those in view', async (page) => {
  await openThreads(page);
  const lanes = page.locator('[aria-label=Lanes] > li');
  const first = await lanes.first().textContent();
  const frames = await canvasOf(page).evaluate(async (canvas) => {
    const times = [];
    for (let step = 0; step < 60; step++) {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      const scroller = canvas.closest('.lanes');
      scroller.scrollTop += 400;
      scroller.dispatchEvent(new Event('scroll'));
      canvas.dispatchEvent(
        new WheelEvent('wheel', { deltaY: -5, ctrlKey: true, cancelable: true }),
      );
      await Promise.resolve(); // Preact renders in a microtask
      times.push(performance.now() - began);
    }
    return times.sort((a, b) => a - b);
  });
  console.log(`a frame takes ${frames[30].toFixed(1)} ms, and ${frames[59].toFixed(1)} ms at most`);
  const names = await lanes.allTextContents();
  assert.ok(names.length > 10 && names.length < 30 && !names.includes(first), names.join());
});

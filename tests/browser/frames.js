// For tests/bench/flame_bench.py: times each frame of zooming and searching in the pages given.

import { execFileSync } from 'node:child_process';
import { basename } from 'node:path';
import { chromium } from 'playwright-core';

const LIMIT_MS = 50;

/** Runs in the page. A time stamp starts each action. */
async function exercise() {
  const canvas = document.querySelector('canvas');
  const field = document.querySelector('input[type=search]');
  const { left, bottom, width } = canvas.getBoundingClientRect();
  const frames = async (count) => {
    for (let frame = 0; frame < count; frame++) await new Promise(requestAnimationFrame);
  };
  const rest = () => new Promise((resolve) => setTimeout(resolve, 200));
  const mouse = (across, depth) => ({
    clientX: left + across * width,
    clientY: bottom - (depth + 0.5) * 20,
    cancelable: true,
  });

  for (let click = 0; click < 9; click++) {
    console.timeStamp('click to zoom');
    canvas.dispatchEvent(
      new MouseEvent('click', mouse((click + 0.5) / 9, click % 3 === 2 ? 0 : 2 + (click % 3))),
    );
    await rest();
  }
  for (let turn = 0; turn < 40; turn++) {
    console.timeStamp('wheel to zoom');
    const deltaY = turn < 20 ? -25 : 25;
    canvas.dispatchEvent(new WheelEvent('wheel', { ...mouse(0.4, 2), ctrlKey: true, deltaY }));
    await frames(2);
  }
  for (const text of ['service123', 'e\\d*7\\.h']) {
    for (let length = 0; length <= text.length; length++) {
      console.timeStamp('type a search');
      field.value = text.slice(0, length);
      field.dispatchEvent(new Event('input'));
      await rest();
    }
  }
  return document.querySelector('.matched').textContent;
}

/** The page's own CPU time for each frame, since the action or the frame before: script, layout and painting. */
function frameTimes({ traceEvents }) {
  const marks = traceEvents.filter(({ name }) => name === 'TimeStamp');
  const own = traceEvents
    .filter(({ pid, tid }) => pid === marks[0].pid && tid === marks[0].tid)
    .sort((a, b) => a.ts - b.ts);
  const paints = own.filter(({ name }) => name === 'PrePaint');
  const times = new Map(marks.map(({ args }) => [args.data.message, []]));
  let spent = 0;
  for (const { ts, dur, tdur = 0 } of own.filter(({ name }) => name === 'RunTask')) {
    const mark = marks.findLast((each) => each.ts <= ts + dur);
    spent = (mark?.ts >= ts ? 0 : spent) + tdur / 1000;
    if (!mark || !paints.some((paint) => paint.ts >= ts && paint.ts <= ts + dur)) continue;
    times.get(mark.args.data.message).push(spent);
    spent = 0;
  }
  return times;
}

const executablePath = execFileSync('sh', ['-c', 'command -v chromium']).toString().trim();
const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
const categories = ['devtools.timeline', 'disabled-by-default-devtools.timeline'];
console.log('| 200,000 nodes | action | frames | median ms | longest ms |\n|---|---|---|---|---|');
for (const path of process.argv.slice(2)) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(`file://${path}`);
  await page.locator('canvas').waitFor();
  await page.evaluate(() => new Promise((resolve) => requestIdleCallback(resolve)));
  await browser.startTracing(page, { categories });
  const matched = await page.evaluate(exercise);
  if (!/^[1-9].*matched/.test(matched)) throw new Error(`the search gave "${matched}"`);
  for (const [action, times] of frameTimes(JSON.parse(await browser.stopTracing()))) {
    times.sort((a, b) => a - b);
    const figures = [times[times.length >> 1], times.at(-1)].map((ms) => ms.toFixed(1));
    console.log(`| ${[basename(path, '.html'), action, times.length, ...figures].join(' | ')} |`);
    if (times.at(-1) > LIMIT_MS) process.exitCode = 1;
  }
  await page.close();
}
await browser.close();

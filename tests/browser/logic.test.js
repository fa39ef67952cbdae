// The dashboard's rules that need no browser: typed times, heat map cells and source listings.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';

process.env.TZ = 'Europe/Berlin';

async function load(path) {
  const file = new URL(`../../ui/${path}`, import.meta.url).pathname;
  const code = execFileSync('esbuild', ['--bundle', '--format=esm', '--log-level=warning', file]);
  return import(`data:text/javascript;base64,${code.toString('base64')}`);
}

const { parseDuration, parseRange, parseTime } = await load('dashboard/time/parse.ts');
const { formatRange } = await load('dashboard/time/clock.ts');
const { boxOf, cellsOf, isChosen, momentOf } = await load('dashboard/views/cells.ts');
const { closestPath, mismatch, stretches } = await load('flame/listing.ts');

const at = (text) => Date.parse(`${text}Z`) / 1000;
const NOW = at('2026-12-29T09:00');
const UTC = { utc: true };

test('a time is read as people type it and as logs write it', () => {
  const times = {
    '2026-12-29T02:48': ['2.48', '0248', '2:48', '2:48 AM', 'today 02:48', ' 02:48 UTC '],
    '2026-12-28T14:00': ['2pm', '14:00', 'yesterday 1400', 'Mon Dec 28 14:00'],
    '2026-12-29T02:47:50': [
      '2026-12-29 02:47:50 UTC',
      '2026-12-29T02:47:50Z',
      '2026-12-29T03:47:50+0100',
      '2026-12-28 21:17:50 -05:30',
      '2026-12-29 03:47:50+01',
      '2026/12/29 02:47:50',
      'Dec 29 02:47:50',
      'Dec 29, 2026 2:47:50 AM',
      '[29/Dec/2026:02:47:50 +0000]',
      'Tue Dec 29 02:47:50 UTC 2026',
      'Tue 2026-12-29 02:47:50 UTC',
      'Tue, 29 Dec 2026 02:47:50 GMT',
      '1798512470',
      '1798512470000',
      '1798512470000000',
    ],
    '2026-12-29T02:47:50.250': ['2026-12-29 02:47:50,250', '29 Dec 2026 02:47:50.250'],
    '2025-12-31T23:00': ['Dec 31 23:00'],
    '2026-12-03T01:00': ['Dec  3 01:00:00'],
    '2026-12-29T07:30': ['1h30m ago'],
  };
  for (const [time, texts] of Object.entries(times)) {
    for (const text of texts) {
      assert.deepEqual(
        parseRange(text, UTC, NOW),
        { from: at(time) - 120, to: at(time) + 180 },
        text,
      );
    }
  }
});

test("a range may cross midnight, be a day, or be in the browser's zone", () => {
  const ranges = [
    ['02:10 to 02:20', '2026-12-29T01:10', '2026-12-29T01:20'],
    ['02:10-02:20', '2026-12-29T01:10', '2026-12-29T01:20'],
    ['02:10 to 02:20 UTC', '2026-12-29T02:10', '2026-12-29T02:20'],
    ['23:50 to 0:10', '2026-12-28T22:50', '2026-12-28T23:10'],
    ['yesterday 01:00 to 23:00', '2026-12-28T00:00', '2026-12-28T22:00'],
    ['yesterday 02:49 to today 02:47', '2026-12-28T01:49', '2026-12-29T01:47'],
    ['08:00 to now', '2026-12-29T07:00', '2026-12-29T09:00'],
    ['yesterday', '2026-12-27T23:00', '2026-12-28T23:00'],
    ['2026-03-29', '2026-03-28T23:00', '2026-03-29T22:00'],
  ];
  for (const [text, from, to] of ranges) {
    const range = { from: at(from), to: at(to) };
    assert.deepEqual(parseRange(text, { utc: false }, NOW), range, text);
    assert.deepEqual(parseRange(formatRange(range, UTC, NOW), UTC, NOW), range, text);
  }
});

test('what is no time, or could be several, is refused', () => {
  const texts = ['', '15', '248', '25:61', '13pm', '2026-02-31', '2026-02-31 02:00', 'Feb 30 1:00'];
  for (const text of [
    ...texts,
    '2026-13-01',
    '1970-01-01 00:00',
    '02:47 CST',
    '1:00 to 2:00 to 3:00',
  ]) {
    assert.match(parseRange(text, UTC, NOW), /not a time/, text);
  }
  for (const text of ['02:49 to 02:47', '02:47 to 02:47', 'today 02:00 to yesterday 02:00']) {
    assert.match(parseRange(text, UTC, NOW), /ends before it starts/, text);
  }
});

test("durations add up, and a link's times are the API's", () => {
  const durations = { '1h30m': 5400, '15 min': 900, 'last 2 hours': 7200, '1.5d': 129_600 };
  for (const [text, seconds] of Object.entries(durations))
    assert.equal(parseDuration(text), seconds);
  for (const text of ['15', '0m', '5ms', '1 month', 'm'])
    assert.equal(parseDuration(text), undefined);
  assert.equal(parseTime('-1h30m', UTC, NOW), NOW - 5400);
  assert.equal(parseTime('0', UTC, NOW), 0);
  assert.equal(parseTime('2026-12-29T03:00:00+01:00', UTC, NOW), at('2026-12-29T02:00'));
});

test('any text is refused or gives a range that the page can show', () => {
  const words =
    '0 2 12 31 59 99 2026 9999 1798512470 : : . - - + / , to T Z dec today ago pm h w'.split(' ');
  let seed = 1;
  const draw = (count) => (seed = (seed * 48271) % 2147483647) % count;
  let accepted = 0;
  for (let round = 0; round < 30_000; round++) {
    const pieces = Array.from({ length: 1 + draw(9) }, () => words[draw(words.length)]);
    const text = pieces.map((piece) => piece + (draw(4) ? '' : ' ')).join('');
    const range = parseRange(text, { utc: round % 2 === 0 }, NOW);
    if (typeof range === 'string') continue;
    accepted++;
    assert.ok(range.from >= 0 && range.from < range.to && formatRange(range, UTC, NOW), text);
  }
  assert.ok(accepted > 150, `${accepted}`);
});

test('a box on the heat map is the same part of each second', () => {
  const grid = { start: 100, rows: 50 };
  const cells = boxOf(grid, 7 * 50 + 10, 2 * 50 + 19);
  assert.deepEqual(momentOf(grid, cells), { from: 102.2, to: 107.4, stripe: 0.2 });
  assert.deepEqual(cellsOf(grid, momentOf(grid, cells)), cells);
  const chosen = [...Array(500).keys()].filter((cell) => isChosen(grid, cells, cell));
  assert.equal(chosen.length, 60);
  assert.ok(chosen.every((cell) => cell % 50 >= 10 && cell % 50 < 20));
  assert.equal(boxOf(grid, 0, 149).stripe, undefined);
});

test("a listing is of the closest file, and doubts one that cannot be the function's", () => {
  const paths = ['repo/tests/util.py', 'repo/shop/util.py', 'repo/shop/myutil.py'];
  assert.equal(closestPath('/srv/shop/util.py', paths), 'repo/shop/util.py');
  assert.equal(closestPath('/srv/shop/app.py', paths), undefined);
  assert.deepEqual(stretches([90, 2, 12, 500], 91), [
    [1, 15],
    [87, 91],
  ]);
  const lines = ['def price():', '', '  pass'];
  assert.equal(mismatch('Cart.price (/srv/shop.py)', [3], lines), undefined);
  assert.equal(mismatch('main.serve.func1', [3], lines), undefined);
  assert.match(mismatch('price', [4], lines), /only 3 lines/);
  assert.match(mismatch('price', [2], lines), /blank/);
  assert.match(mismatch('shop::render', [3], lines), /mention render/);
});

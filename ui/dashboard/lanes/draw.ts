// Draws the lanes that are in view. What was measured is a solid bar; what a sample only stands for
// is a thinner, paler one.

import type { Theme } from '../../base/theme';
import type { Cause, Range } from '../api/answers';
import { formatMillisecond, formatTime, type Clock } from '../time/clock';
import { hatching } from '../time/plot';
import { withoutSuffix } from '../views/names';
import { firstReaching, laneKey, windowOf, type Lane, type Window } from './model';

export const LANE_PX = 22;
export const AXIS_PX = 22;
const BAR_PX = 16;
const SAMPLED_PX = 10;
const SAMPLED_ALPHA = 0.5;
const LABEL_MIN_PX = 48;
const CHARACTER_PX = 6;
const TICK_MIN_PX = 110;
const ARROW_SPACING_PX = 14;

/** The first that fits a span names it. Colours are the scheduler profile's, where it has them. */
export const STATES: readonly { label: string; color: string; is: (cause: Cause) => boolean }[] = [
  { label: 'On CPU', color: 'series-4', is: ({ state }) => state === 'running' },
  { label: 'Throttled', color: 'series-5', is: ({ reason }) => reason === 'quota' },
  { label: 'Runnable', color: 'series-1', is: ({ state }) => state === 'runnable' },
  { label: 'Idle', color: 'idle', is: ({ idle }) => idle },
  { label: 'Uninterruptible', color: 'series-3', is: ({ state }) => state === 'uninterruptible' },
  { label: 'Blocked', color: 'series-6', is: () => true },
];

export const stateOf = (cause: Cause) => STATES.find(({ is }) => is(cause)) ?? STATES[0];

export interface Mark {
  row: number;
  index: number;
}

export interface Scene {
  lanes: readonly Lane[];
  /** Each lane's row, by its key. */
  rows: ReadonlyMap<string, number>;
  window: Window;
  width: number;
  height: number;
  scrollTop: number;
  /** When nothing was collected, or records were lost. */
  missing: readonly Range[];
  theme: Theme;
  clock: Clock;
  marked?: Mark;
  dragged?: Window;
}

type Context = CanvasRenderingContext2D;

/** Far outside the canvas, coordinates would lose their precision. */
const xOf = ({ window, width }: Scene, time: number) =>
  Math.max(-8, Math.min(width + 8, ((time - window.from) / (window.to - window.from)) * width));

const middleOf = (scene: Scene, row: number) => AXIS_PX + (row + 0.5) * LANE_PX - scene.scrollTop;

export function visibleRows(count: number, scrollTop: number, height: number): number[] {
  const first = Math.floor(scrollTop / LANE_PX);
  const end = Math.min(count, Math.ceil((scrollTop + height - AXIS_PX) / LANE_PX));
  return Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
}

function labelOf({ thread: { spans }, trace }: Lane, index: number): string {
  const { reason, object } = trace.causes[spans.cause[index]];
  const name = withoutSuffix(trace.frames[trace.stacks[spans.stack[index]].function]);
  return [name, object ?? reason].filter(Boolean).join(' · ');
}

function drawLabel(context: Context, text: string, left: number, right: number, y: number) {
  const start = Math.max(0, left) + 4;
  const room = Math.floor((right - start - 4) / CHARACTER_PX);
  context.fillText(
    text.length > room ? `${text.slice(0, room - 1)}…` : text,
    start,
    y + 4,
    right - start,
  );
}

function drawLane(context: Context, scene: Scene, row: number) {
  const { window, theme } = scene;
  const lane = scene.lanes[row];
  const { spans } = lane.thread;
  const y = middleOf(scene, row);
  const life = windowOf(lane.thread);
  context.fillStyle = theme.color('border');
  context.fillRect(xOf(scene, life.from), y, xOf(scene, life.to) - xOf(scene, life.from), 1);

  let drawnTo = -Infinity;
  for (let at = firstReaching(lane, window.from); lane.starts[at] < window.to; at++) {
    const [left, end, reach] = [lane.starts, lane.ends, lane.reaches].map((times) =>
      xOf(scene, times[at]),
    );
    if (reach < drawnTo) continue;
    const cause = lane.trace.causes[spans.cause[at]];
    context.fillStyle = theme.color(stateOf(cause).color);
    if (reach > end) {
      context.globalAlpha = SAMPLED_ALPHA;
      context.fillRect(end, y - SAMPLED_PX / 2, reach - end, SAMPLED_PX);
      context.globalAlpha = 1;
    }
    // A gap keeps two long waits in a row apart.
    const width = Math.max(1, end - left - Number(end - left > 4));
    if (!cause.merged) context.fillRect(left, y - BAR_PX / 2, width, BAR_PX);
    drawnTo = Math.max(reach, left + 1);
    if (Math.min(reach, scene.width) - Math.max(0, left) < LABEL_MIN_PX) continue;
    context.fillStyle = theme.color(
      cause.idle || end - left < LABEL_MIN_PX ? 'muted' : 'flame-ink',
    );
    drawLabel(context, labelOf(lane, at), left, Math.min(reach, scene.width), y);
  }
}

/** From the waker's lane to the end of the wait. A waker that has no lane is a ring. */
function drawArrow(context: Context, scene: Scene, { row, index }: Mark) {
  const { thread, trace, ends } = scene.lanes[row];
  const position = thread.spans.waker[index];
  if (position === null || trace.wakers[position].interrupt) return;
  const source = scene.rows.get(laneKey(trace.wakers[position]));
  const x = Math.round(xOf(scene, ends[index])) + 0.5;
  const down = source === undefined || source < row ? 1 : -1;
  const tip = middleOf(scene, row);
  const tail = source === undefined ? tip - LANE_PX / 2 : middleOf(scene, source);
  context.beginPath();
  context.moveTo(x, Math.max(-8, Math.min(scene.height + 8, tail)));
  context.lineTo(x, tip);
  context.stroke();
  context.beginPath();
  context.arc(x, tail, 2.5, 0, 2 * Math.PI);
  if (source === undefined) context.stroke();
  else context.fill();
  context.beginPath();
  context.moveTo(x, tip + down);
  context.lineTo(x - 3.5, tip - 6 * down);
  context.lineTo(x + 3.5, tip - 6 * down);
  context.fill();
}

/** Of the waits that end close together, the longest stall: more arrows would hide the lanes. */
function arrowsIn(scene: Scene, rows: number[]): Mark[] {
  const { lanes, window } = scene;
  const arrows = new Map<number, Mark & { rank: number }>();
  for (const row of rows) {
    const { thread, trace, ends } = lanes[row];
    for (let index = firstReaching(lanes[row], window.from); ends[index] <= window.to; index++) {
      const position = thread.spans.waker[index];
      if (position === null || trace.wakers[position].interrupt) continue;
      const column = Math.floor(xOf(scene, ends[index]) / ARROW_SPACING_PX);
      const length = thread.spans.length_ns[index];
      const rank = trace.causes[thread.spans.cause[index]].idle ? -1 / length : length;
      if (rank > (arrows.get(column)?.rank ?? -Infinity)) arrows.set(column, { row, index, rank });
    }
  }
  return [...arrows.values()];
}

function tickStep(lengthMs: number, width: number): number {
  const least = (lengthMs / width) * TICK_MIN_PX;
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  const decimal = [1, 2, 5, 10].map((factor) => factor * power);
  const ofClock = [15, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400].map((s) => s * 1000);
  return (least > 10_000 ? ofClock : decimal).find((step) => step >= least) ?? 10 * power;
}

function drawAxis(context: Context, scene: Scene) {
  const { window, width, theme, clock } = scene;
  const step = tickStep(window.to - window.from, width);
  context.fillStyle = theme.color('surface');
  context.fillRect(0, 0, width, AXIS_PX);
  context.fillStyle = theme.color('muted');
  for (let time = Math.ceil(window.from / step) * step; time < window.to; time += step) {
    const x = Math.round(xOf(scene, time));
    const label =
      step < 1000
        ? formatMillisecond(time / 1000, clock)
        : formatTime(time / 1000, clock, step / 1000);
    context.fillRect(x, 6, 1, AXIS_PX - 6);
    context.fillText(label, x + 4, 14);
  }
}

function drawMark(context: Context, scene: Scene, mark: Mark) {
  const { starts, reaches } = scene.lanes[mark.row];
  const left = xOf(scene, starts[mark.index]);
  const width = Math.max(1, xOf(scene, reaches[mark.index]) - left);
  context.fillStyle = context.strokeStyle = scene.theme.color('accent');
  context.lineWidth = 2;
  context.strokeRect(left, middleOf(scene, mark.row) - BAR_PX / 2, width, BAR_PX);
  drawArrow(context, scene, mark);
}

export function drawLanes(context: Context, scene: Scene): void {
  const { theme, height } = scene;
  const rows = visibleRows(scene.lanes.length, scene.scrollTop, height);
  const fill = ({ from, to }: Window) =>
    context.fillRect(xOf(scene, from), 0, xOf(scene, to) - xOf(scene, from), height);
  context.font = `11px ${theme.font}`;
  if (scene.missing.length > 0) context.fillStyle = hatching(context, theme);
  scene.missing.map(windowOf).forEach(fill);
  for (const row of rows) drawLane(context, scene, row);

  context.fillStyle = context.strokeStyle = theme.color('text');
  context.globalAlpha = 0.55;
  for (const arrow of arrowsIn(scene, rows)) drawArrow(context, scene, arrow);
  context.globalAlpha = 1;
  if (scene.marked) drawMark(context, scene, scene.marked);
  drawAxis(context, scene);
  context.fillStyle = theme.color('accent');
  context.globalAlpha = 0.2;
  if (scene.dragged) fill(scene.dragged);
}

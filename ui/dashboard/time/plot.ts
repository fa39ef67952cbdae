// The stacked chart of a timeline, drawn by uPlot, with gaps, marks and the chosen moment.

import uPlot from 'uplot';
import { traitsOf } from '../../base/kinds';
import { ratio } from '../../base/numbers';
import type { Theme } from '../../base/theme';
import type { Range, Timeline } from '../api/answers';
import { formatDay, formatTime, type Clock } from './clock';

export interface Band {
  color: string;
  values: number[];
}

export interface Line {
  color: string;
  values: (number | null)[];
  dashed: boolean;
}

export interface Picture {
  timeline: Timeline;
  bands: Band[];
  /** Drawn over the bands. */
  lines: Line[];
  range: Range;
  clock: Clock;
  theme: Theme;
  /** Formats a weight for each second. */
  format: (rate: number) => string;
  moment: () => Range | undefined;
  onSelect: (range: Range) => void;
}

const HEIGHT_PX = 132;
const MARK_LABELS = { oom_kill: 'OOM kill', start: 'started', exit: 'exited' };
const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** For a level, this is its value. */
export function ratePerSecond(timeline: Timeline, values: number[], step: number): number {
  if (traitsOf(timeline.kind).isLevel) return values[step];
  return ratio(values[step] * 1e9, timeline.covered_ns[step]);
}

/** The top of each band, the uppermost first so that lower ones paint over it. */
function stackedData({ timeline, bands, lines }: Picture): uPlot.AlignedData {
  const { covered_ns: covered, start, step_ns } = timeline;
  const times = [...covered, 0].map((_, step) => start + (step * step_ns) / 1e9);
  const heights = covered.map(() => 0);
  const tops = bands.map(({ values }) => {
    const top = covered.map((ns, step) =>
      ns > 0 ? (heights[step] += ratePerSecond(timeline, values, step)) : 0,
    );
    return [...top, 0];
  });
  return [
    times,
    ...tops.reverse(),
    ...lines.map(({ values }) => [...values, values[values.length - 1]]),
  ];
}

function shade(plot: uPlot, { from, to }: Range, fill: string | CanvasPattern): void {
  const [left, right] = [from, to].map((time) => plot.valToPos(time, 'x', true));
  plot.ctx.fillStyle = fill;
  plot.ctx.fillRect(left, plot.bbox.top, Math.max(1, right - left), plot.bbox.height);
}

/** Diagonal lines, which mean "not collected" in every chart. */
export function hatching(context: CanvasRenderingContext2D, theme: Theme): CanvasPattern | string {
  const tile = Object.assign(document.createElement('canvas'), { width: 8, height: 8 });
  const pen = tile.getContext('2d');
  if (!pen) return theme.color('idle');
  pen.strokeStyle = theme.color('sliver');
  pen.stroke(new Path2D('M0 8L8 0M-2 2L2-2M6 10L10 6'));
  return context.createPattern(tile, 'repeat') ?? theme.color('idle');
}

/** A label for each OOM kill, and where the marks are of one PID, for its start and its exit. */
function labelled(marks: Timeline['marks']): Timeline['marks'] {
  const kills = marks.filter(({ type }) => type === 'oom_kill');
  if (marks.some(({ pid }) => pid !== marks[0].pid)) return kills;
  // An exec is an exit and a start at one time, and needs no label.
  const isAlone = (mark: (typeof marks)[number]) =>
    marks.every((other) => other === mark || other.time !== mark.time);
  return [...kills, ...marks.filter((mark) => mark.type !== 'oom_kill' && isAlone(mark))];
}

function drawMarks(plot: uPlot, { timeline, theme }: Picture): void {
  const { ctx, bbox } = plot;
  const unit = devicePixelRatio;
  const xOf = (time: number) => Math.round(plot.valToPos(time, 'x', true));
  ctx.fillStyle = theme.color('muted');
  for (const { time } of timeline.marks) ctx.fillRect(xOf(time), bbox.top, unit, 5 * unit);

  ctx.font = `${11 * unit}px ${theme.font}`;
  ctx.textBaseline = 'top';
  ctx.textAlign = 'left';
  const taken: [left: number, right: number][] = [];
  for (const { time, type } of labelled(timeline.marks)) {
    const x = xOf(time);
    ctx.fillStyle = theme.color(type === 'oom_kill' ? 'danger' : 'muted');
    ctx.fillRect(x, bbox.top, (type === 'oom_kill' ? 2 : 1) * unit, bbox.height);
    // Outside the process's life, where the chart is empty, if there is room.
    const width = ctx.measureText(MARK_LABELS[type]).width + 10 * unit;
    const before = type === 'start' ? x - width > bbox.left : x + width > bbox.left + bbox.width;
    const left = before ? x - width : x;
    if (taken.some(([from, to]) => left < to && from < left + width)) continue;
    taken.push([left, left + width]);
    ctx.fillText(MARK_LABELS[type], left + 5 * unit, bbox.top);
  }
}

function drawOverlays(plot: uPlot, picture: Picture): void {
  const { ctx, bbox } = plot;
  const { timeline, range, theme } = picture;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  const hatch = hatching(ctx, theme);
  for (const span of timeline.quality.lossy ?? []) shade(plot, span, hatch);
  for (const gap of timeline.quality.gaps) {
    shade(plot, gap, theme.color('surface'));
    shade(plot, gap, hatch);
  }
  drawMarks(plot, picture);
  const moment = picture.moment();
  if (moment) {
    ctx.globalAlpha = 0.65;
    shade(plot, { from: range.from, to: moment.from }, theme.color('surface'));
    shade(plot, { from: moment.to, to: range.to }, theme.color('surface'));
    ctx.globalAlpha = 0.25;
    shade(plot, moment, theme.color('accent'));
  }
  ctx.restore();
}

function axes({ theme, clock, format, timeline }: Picture): uPlot.Axis[] {
  const common = {
    stroke: theme.color('muted'),
    font: `11px ${theme.font}`,
    grid: { stroke: theme.color('grid'), width: 1 },
    ticks: { show: false },
  };
  const label = (time: number, step: number) =>
    step >= 3600 && formatTime(time, clock) === '00:00:00'
      ? formatDay(time, clock).slice(5)
      : formatTime(time, clock, step);
  return [
    {
      ...common,
      size: 22,
      space: 90,
      values: (_plot, times, _axis, _space, step) => times.map((time) => label(time, step)),
    },
    {
      ...common,
      size: timeline.unit === 'nanoseconds' ? 46 : 74,
      space: 26,
      ...(timeline.unit === 'bytes' && { incrs: BINARY_STEPS }),
      values: (_plot, rates) =>
        rates.map((rate) => format(rate).replace(/\.0+$|(\.\d*?)0+$/, '$1')),
    },
  ];
}

export function createPlot(box: HTMLElement, width: number, picture: Picture): uPlot {
  const { range, bands, clock } = picture;
  const emptyTop = picture.timeline.unit === 'nanoseconds' ? 1e9 : 1024;
  const paths = uPlot.paths.stepped?.({ align: 1 });
  const select = (plot: uPlot) => {
    const { left, width } = plot.select;
    const [from, to] = [left, left + width].map((x) => plot.posToVal(x, 'x'));
    if (width > 0) picture.onSelect({ from, to });
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  const options: uPlot.Options = {
    width,
    height: HEIGHT_PX,
    padding: [6, 36, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 4 } },
    ...(clock.utc && { tzDate: (time) => uPlot.tzDate(new Date(time * 1000), 'Etc/UTC') }),
    scales: {
      x: { range: [range.from, range.to] },
      y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.12 : emptyTop] },
    },
    axes: axes(picture),
    series: [
      {},
      ...bands
        .map(({ color }) => ({ fill: color, width: 0, paths, points: { show: false } }))
        .reverse(),
      ...picture.lines.map(({ color, dashed }) => ({
        stroke: color,
        width: 1.5,
        dash: dashed ? [6, 4] : [],
        paths,
        points: { show: false },
      })),
    ],
    hooks: { draw: [(plot) => drawOverlays(plot, picture)], setSelect: [select] },
  };
  return new uPlot(options, stackedData(picture), box);
}

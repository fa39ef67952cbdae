// Weight over time, stacked. Dragging across it picks a range, and its key leads to each part.

import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type uPlot from 'uplot';
import { useWidth } from '../../base/canvas';
import { KINDS } from '../../base/kinds';
import { clamp, ratio, sum } from '../../base/numbers';
import { choose, usePlace, type Place } from '../../base/place';
import { useTheme, type Theme } from '../../base/theme';
import { rateUnits } from '../../base/weights';
import { NO_ZOOM } from '../../flame/options';
import { QualityShares } from '../../widgets/quality';
import { Segments, Select, Swatch } from '../../widgets/controls';
import { Tooltip, type Point } from '../../widgets/tooltip';
import type { Range, Series, Timeline } from '../api/answers';
import { useApi } from '../api/client';
import { Basis, Card, Gaps } from '../card';
import { charted } from '../notices';
import { reasonColor } from '../reasons';
import {
  goingTo,
  hostLink,
  processLink,
  SAMPLE_FILTERS,
  threadPattern,
  useScope,
  viewLink,
} from '../scope';
import { formatMoment } from './clock';
import { createPlot, ratePerSecond, type Line } from './plot';

const SPLITS = {
  process: 'Process',
  service: 'Service',
  host: 'Host',
  name: 'Name or role',
  exe: 'Executable',
  unit: 'Unit',
  container: 'Container',
  workload: 'Workload',
  pod: 'Pod',
  namespace: 'Namespace',
  thread: 'Thread',
  mode: 'User / kernel',
  reason: 'Reason',
  state: 'State',
};

export type Split = keyof typeof SPLITS;

const KERNEL_FRAME = '_\\[k\\]$';
const MAX_SERIES = 8;
const MAX_SEGMENTS = 3;
const POINTS = 300;
const MIN_POINTS = 20;
const MARK_REACH_PX = 6;
const MARK_WORDS = { oom_kill: 'was killed for lack of memory', start: 'started', exit: 'exited' };

export type Part = Series & { color: string };

function partsOf({ series }: Timeline, split: Split, theme: Theme): Part[] {
  const colorOf = ({ name }: Series, index: number) =>
    split === 'reason' || split === 'state' ? reasonColor(name) : `series-${index % MAX_SERIES}`;
  const isAmbiguous = (one: Series) =>
    one.pid && series.some((each) => each !== one && each.name === one.name);
  return series.map((each, index) => ({
    ...each,
    name: each.other
      ? 'everything else'
      : (each.name || '(none)') + (isAmbiguous(each) ? ` ${each.pid}` : ''),
    color: theme.color(each.other ? 'series-other' : colorOf(each, index)),
  }));
}

/** A key of eight threads says little about a pool of eighty, so pools merge unless asked apart. */
const groupOf = (place: Place) => place.get('group') || 'pool';

function partLink(place: Place, split: Split, part: Part): string | undefined {
  if (part.other || ['(none)', '[other]'].includes(part.name)) return undefined;
  // The list of processes and the summary take no filter on samples, so those lead to their stacks.
  const view = place.get('view');
  const isList = view === 'processes' || (!view && !/\/pid\//.test(place.path));
  if (split === 'mode') {
    const filter = { [part.name === 'kernel' ? 'match' : 'drop']: KERNEL_FRAME };
    return place.href({ ...NO_ZOOM, ...filter, ...(isList && { view: 'cpu' }) });
  }
  if (part.process && part.pid) return processLink(place, { process: part.process, pid: part.pid });
  if (split === 'thread') {
    return place.href({ thread: threadPattern(part.name, groupOf(place) === 'pool') });
  }
  if (split === 'state' || split === 'reason') {
    if (part.name === 'running') return viewLink(place, 'cpu');
    const filter = { [split]: part.name };
    const isSummary = !view || view === 'why';
    return isSummary ? viewLink(place, 'offcpu', { ...filter, hide_idle: 1 }) : place.href(filter);
  }
  if (split === 'name') return place.href(isList ? { find: part.name } : { group: 'name' });
  // Short runs that share a series, and kernel threads, which have no executable, go by their name.
  const byName = split === 'process' || (split === 'exe' && !part.name.startsWith('/'));
  const filter = byName ? 'comm' : split;
  return hostLink(place, { service: place.get('service'), [filter]: part.name });
}

interface ReadoutProps {
  timeline: Timeline;
  parts: Part[];
  time: number;
  /** Marks within this many seconds are named. */
  reach: number;
}

function Readout({ timeline, parts, time, reach }: ReadoutProps) {
  const { clock, status } = useScope();
  const { format } = rateUnits(timeline, 1e9);
  const step = Math.floor(((time - timeline.start) * 1e9) / timeline.step_ns);
  const gap = timeline.quality.gaps.find(({ from, to }) => from <= time && time < to);
  const isLossy = timeline.quality.lossy?.some(({ from, to }) => from <= time && time < to);
  const rows = gap ? [] : parts.filter((part) => part.values[step] > 0);
  const marks = timeline.marks.filter((mark) => Math.abs(mark.time - time) < reach);
  return (
    <>
      <strong>{formatMoment(time, clock, status.now)}</strong>
      {gap && <p class="muted">Not collected: {gap.reason}</p>}
      {isLossy && <p class="muted">Samples were lost here, so these figures are too low</p>}
      <table>
        {rows.map((part, index) => (
          <tr key={index}>
            <th>
              <Swatch color={part.color} />
              {part.name}
            </th>
            <td>{format(ratePerSecond(timeline, part.values, step))}</td>
          </tr>
        ))}
      </table>
      {marks.slice(0, 5).map((mark, index) => (
        <p key={index}>
          {mark.name} ({mark.pid}) {MARK_WORDS[mark.type]}
        </p>
      ))}
      <footer>Drag to pick a range</footer>
    </>
  );
}

/** Whole seconds, unless the range is too short for that. */
function tidied({ from, to }: Range): Range {
  const perSecond = to - from > 5 ? 1 : 50;
  return {
    from: Math.floor(from * perSecond) / perSecond,
    to: Math.ceil(to * perSecond) / perSecond,
  };
}

interface ChartProps {
  timeline: Timeline;
  parts: Part[];
  lines?: Line[];
}

export function Chart({ timeline, parts, lines }: ChartProps) {
  const theme = useTheme();
  const { clock, moment } = useScope();
  const { update } = usePlace();
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const width = useWidth(box);
  charted.useFill(timeline);
  const [pointer, setPointer] = useState<Point>();
  const latest = useRef({ update, moment });
  latest.current = { update, moment };

  useLayoutEffect(() => {
    if (!box.current || width === 0) return;
    const { format } = rateUnits(timeline, 1e9);
    const created = createPlot(box.current, width, {
      timeline,
      bands: parts.length > 0 ? parts : [{ color: '', values: timeline.total }],
      lines: lines ?? [],
      range: timeline,
      clock: { utc: clock.utc },
      theme,
      format,
      moment: () => latest.current.moment,
      onSelect: (range) => latest.current.update(goingTo(tidied(range))),
    });
    plot.current = created;
    return () => created.destroy();
  }, [timeline, parts, lines, width, theme, clock.utc]);
  useLayoutEffect(() => {
    if (plot.current?.status) plot.current.redraw(false);
  }, [moment?.from, moment?.to]);

  const area = plot.current?.over.getBoundingClientRect();
  const perPx = area ? (timeline.to - timeline.from) / area.width : 0;
  return (
    <>
      <div
        class="chart"
        ref={box}
        onMouseMove={({ clientX: x, clientY: y }) => setPointer({ x, y })}
        onMouseLeave={() => setPointer(undefined)}
      />
      {pointer && area && pointer.x >= area.left && pointer.x < area.right && (
        <Tooltip at={pointer}>
          <Readout
            timeline={timeline}
            parts={parts}
            time={timeline.from + (pointer.x - area.left) * perPx}
            reach={MARK_REACH_PX * perPx}
          />
        </Tooltip>
      )}
    </>
  );
}

function ChartWithKey({ timeline, split }: { timeline: Timeline; split: Split }) {
  const place = usePlace();
  const theme = useTheme();
  const parts = useMemo(() => partsOf(timeline, split, theme), [timeline, split, theme]);
  const { format } = rateUnits(timeline, 1e9);
  const covered = sum(timeline.covered_ns, (ns) => ns);
  const steps = timeline.covered_ns.filter((ns) => ns > 0).length;
  const { isLevel } = KINDS[timeline.kind];
  return (
    <>
      <Chart timeline={timeline} parts={parts} />
      <div class="key series">
        {parts.map((part, index) => (
          <a key={index} href={partLink(place, split, part)}>
            <Swatch color={part.color} />
            <span class="name">{part.name}</span>
            <span class="figure">
              {format(isLevel ? ratio(part.total, steps) : ratio(part.total * 1e9, covered))}
            </span>
          </a>
        ))}
        <span class="quality">
          <Basis answer={timeline}>Averages</Basis>
          <Gaps answer={timeline} />
          <QualityShares quality={{ ...timeline.quality, samples: 0 }} />
        </span>
      </div>
    </>
  );
}

interface Props {
  kind: string;
  splits: readonly Split[];
  /** Leaves out waits for work. */
  working?: boolean;
  controls?: ComponentChildren;
}

export function TimelineCard({ kind, splits, working, ...props }: Props) {
  const place = usePlace();
  const split = choose(place.get('by'), splits);
  const grouping = split === 'thread' && { group: groupOf(place) };
  const merging = split === 'process' && { merge_short: 1 };
  const scope = useScope();
  // Short waits are sampled, and in steps under a second one sample can look like several threads.
  const seconds = Math.ceil(scope.range.to - scope.range.from);
  const points = KINDS[kind].hasWaits ? clamp(seconds, MIN_POINTS, POINTS) : POINTS;
  const query = scope.query(
    {
      kind,
      by: split,
      points,
      limit: MAX_SERIES,
      ...grouping,
      ...merging,
      ...(working && { hide_idle: 1 }),
    },
    SAMPLE_FILTERS,
  );
  const Choice = splits.length > MAX_SEGMENTS ? Select : Segments;
  const controls = splits.length > 1 && (
    <Choice
      label="Stack by"
      value={split}
      options={splits.map((each) => [each, SPLITS[each]])}
      onChange={(by) => place.update({ by })}
    />
  );
  return (
    <Card
      bare
      title={working ? 'Threads at work' : KINDS[kind].timelineTitle}
      controls={controls || props.controls}
      source={{ route: 'timeline', query }}
      fetched={useApi('timeline', query)}
    >
      {(timeline) => <ChartWithKey timeline={timeline} split={split} />}
    </Card>
  );
}

// Resident memory over time: one process's by its parts and against its limit, or the largest ones'.

import { useMemo } from 'preact/hooks';
import { formatBytes, formatDuration, sum } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { useTheme, type Theme } from '../../base/theme';
import { Swatch } from '../../widgets/controls';
import { QualityShares } from '../../widgets/quality';
import type { Answers, MemoryFigure, ProcessMemory, Timeline } from '../api/answers';
import { useApi } from '../api/client';
import { Basis, Card, Empty, Gaps } from '../card';
import { processLink, useScope } from '../scope';
import type { Line } from '../time/plot';
import { Chart, type Part } from '../time/timeline';
import { FollowButton } from './probes';

const MAX_PROCESSES = 8;
/** A limit that is further above the peak would flatten the curve, and is only in the key. */
const LIMIT_REACH = 4;
const RESIDENT: MemoryFigure[] = ['anonymous', 'shared', 'file'];
const PARTS: [MemoryFigure, string][] = [
  ['anonymous', 'anonymous'],
  ['shared', 'shared'],
  ['file', 'mapped files'],
  ['swap', 'swapped out'],
];
const LINES: [MemoryFigure, string, string][] = [
  ['heap', 'heap after collections', 'text'],
  ['heap_limit', 'heap limit', 'muted'],
  ['limit', 'cgroup limit', 'danger'],
];

type Memory = Answers['memory'];
type KeyedLine = Line & { name: string; last: number };

function partOf(name: string, color: string, processes: ProcessMemory[], figures: MemoryFigure[]) {
  const values = processes[0].curves.anonymous.map((_, step) =>
    sum(processes, ({ curves }) => sum(figures, (figure) => curves[figure][step] ?? 0)),
  );
  const latest = processes.reduce((a, b) =>
    (b.exited ?? Infinity) > (a.exited ?? Infinity) ? b : a,
  );
  const total = sum(figures, (figure) => latest.last[figure] ?? 0);
  return { name, color, values, total, process: null, pid: null, other: false } satisfies Part;
}

function partsOf({ processes }: Memory, theme: Theme, oneProcess: boolean): Part[] {
  const color = (index: number) => theme.color(`series-${index}`);
  if (oneProcess) {
    return PARTS.map(([figure, name], index) =>
      partOf(name, color(index), processes, [figure]),
    ).filter(({ values }) => values.some((bytes) => bytes > 0));
  }
  return processes.map((each, index) => ({
    ...partOf(`${each.name} ${each.pid}`, color(index), [each], RESIDENT),
    process: each.process,
    pid: each.pid,
  }));
}

function linesOf({ curves, last, peak_bytes }: ProcessMemory, theme: Theme): KeyedLine[] {
  return LINES.flatMap(([figure, name, color]) => {
    const bytes = last[figure];
    if (!bytes) return [];
    const values = curves[figure].map((each) =>
      each && each <= LIMIT_REACH * peak_bytes ? each : null,
    );
    return { name, last: bytes, values, color: theme.color(color), dashed: figure !== 'heap' };
  });
}

/** The shape that the chart of any level draws. */
function asTimeline(memory: Memory): Timeline {
  const steps = memory.processes[0].curves.anonymous;
  const marks = memory.processes.flatMap(({ exited, oom_killed, process, pid, name }) =>
    exited && exited <= memory.to
      ? {
          process,
          pid,
          name,
          time: exited,
          type: oom_killed ? ('oom_kill' as const) : ('exit' as const),
        }
      : [],
  );
  const covered_ns = steps.map(() => memory.step_ns);
  return { ...memory, kind: 'inuse', unit: 'bytes', covered_ns, total: [], series: [], marks };
}

function Growth({ process, named }: { process: ProcessMemory; named: boolean }) {
  const { growth, exited } = process;
  if (!growth) return null;
  const left = growth.seconds_left;
  return (
    <span class="notable">
      {named && `${process.name} ${process.pid}: `}
      {growth.of === 'heap' ? 'heap grows' : 'grows'} by {formatBytes(60 * growth.bytes_per_second)}
      /min{left !== null && !exited && `, ${formatDuration(left * 1e9)} to its limit`}
    </span>
  );
}

function Curves({ memory }: { memory: Memory }) {
  const place = usePlace();
  const theme = useTheme();
  const oneProcess = Boolean(useScope().pid);
  const { timeline, parts, lines } = useMemo(
    () => ({
      timeline: asTimeline(memory),
      parts: partsOf(memory, theme, oneProcess),
      lines: oneProcess ? linesOf(memory.processes[0], theme) : [],
    }),
    [memory, theme, oneProcess],
  );
  const link = ({ process, pid }: Part) =>
    process && pid ? processLink(place, { process, pid }, { view: 'alloc' }) : undefined;
  const entries = [
    ...parts.map((part) => ({ ...part, last: part.total, href: link(part) })),
    ...lines.map((line) => ({ ...line, href: undefined })),
  ];
  return (
    <>
      <Chart timeline={timeline} parts={parts} lines={lines} />
      <div class="key series">
        {entries.map(({ name, color, last, href }) => (
          <a key={name} href={href}>
            <Swatch color={color} />
            <span class="name">{name}</span>
            <span class="figure">{formatBytes(last)}</span>
          </a>
        ))}
        <span class="quality">
          {memory.processes.map((each) => (
            <Growth key={each.process} process={each} named={!oneProcess} />
          ))}
          <Basis answer={memory}>Last readings</Basis>
          <Gaps answer={memory} />
          <QualityShares quality={memory.quality} />
        </span>
      </div>
    </>
  );
}

export function MemoryCard() {
  const scope = useScope();
  const query = scope.query({ limit: MAX_PROCESSES, thread: null, group: null });
  const fetched = useApi('memory', query);
  const followed = scope.pid && fetched.data?.processes.find(({ can_follow }) => can_follow);
  return (
    <Card
      bare
      title="Resident memory"
      controls={followed && <FollowButton pid={followed.pid} runtime={followed.runtime} />}
      source={{ route: 'memory', query }}
      fetched={fetched}
    >
      {(memory) =>
        memory.processes.length > 0 ? (
          <Curves memory={memory} />
        ) : (
          <Empty title="No sizes here">A process is first measured 1 to 2 s after it starts.</Empty>
        )
      }
    </Card>
  );
}

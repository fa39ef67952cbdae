// The scheduler profile: where each thread's time went, and in which state it left the CPU.

import { formatCount, formatDuration, largest, ratio, sum } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { StackedBar } from '../../widgets/bars';
import { Key, Segments } from '../../widgets/controls';
import { numberColumn, Table, type Column } from '../../widgets/table';
import type { Latency, ScheduledThread } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { useScope } from '../scope';
import { ContendersCard } from './contenders';
import { threadColumn } from './names';

interface Part {
  label: string;
  color: string;
  pale?: boolean;
  of: (thread: ScheduledThread) => number;
}

const TIMES: Part[] = [
  { label: 'On CPU', color: 'var(--series-4)', of: (thread) => thread.on_cpu_ns },
  {
    label: 'Runnable',
    color: 'var(--series-1)',
    of: (thread) => thread.runnable_ns - thread.throttled_ns - thread.stolen_ns,
  },
  { label: 'Throttled', color: 'var(--series-5)', of: (thread) => thread.throttled_ns },
  { label: 'Stolen', color: 'var(--series-6)', of: (thread) => thread.stolen_ns },
  { label: 'Uninterruptible', color: 'var(--series-3)', of: (t) => t.uninterruptible_ns },
  { label: 'Sleeping', color: 'var(--idle)', pale: true, of: (thread) => thread.sleeping_ns },
];

const SWITCHES: Part[] = [
  { label: 'Preempted', color: 'var(--series-1)', of: (thread) => thread.switches.preempted },
  { label: 'Uninterruptible', color: 'var(--series-3)', of: (t) => t.switches.uninterruptible },
  { label: 'Other', color: 'var(--series-2)', of: (thread) => thread.switches.other },
  { label: 'Sleeping', color: 'var(--idle)', pale: true, of: (thread) => thread.switches.sleeping },
];

/** The bar has every part, so a narrow table keeps only the first figures. */
const NEEDS = [undefined, 'medium', 'wide'] as const;

export const BRIEF_ROWS = 6;
export const MAX_THREADS = 2000;

function Threads({
  threads,
  counts,
  brief,
}: {
  threads: ScheduledThread[];
  counts: boolean;
  brief?: boolean;
}) {
  if (threads.length === 0) return <Empty title="No threads here" />;
  const [parts, format] = counts ? [SWITCHES, formatCount] : [TIMES, formatDuration];
  const bar = (thread: ScheduledThread) => {
    const segments = parts.map((part) => ({ ...part, value: part.of(thread) }));
    return <StackedBar name={thread.name} segments={segments} format={format} />;
  };
  const columns: Column<ScheduledThread>[] = [
    threadColumn(brief ? '30%' : '18%'),
    {
      id: 'bar',
      title: counts ? 'Left the CPU as' : 'Time by state',
      width: brief ? '56%' : '42%',
      cell: bar,
    },
    ...parts
      .slice(0, brief ? 1 : undefined)
      .map(({ label, of }, index) =>
        numberColumn(label.toLowerCase(), label, of, format, { needs: NEEDS[Math.min(index, 2)] }),
      ),
  ];
  const switches = (thread: ScheduledThread) => sum(SWITCHES, ({ of }) => of(thread));
  if (!brief)
    columns.push(numberColumn('switches', 'Switches', switches, formatCount, { needs: 'wide' }));
  return (
    <>
      <Table label="Threads by state" rows={threads} columns={columns} sortParameter="threads_by" />
      <Key entries={parts} />
    </>
  );
}

function Histogram({ latency }: { latency: Latency }) {
  if (latency.count === 0) return <Empty title="No thread waited for a CPU" />;
  const used = latency.buckets.flatMap(({ count }, index) => (count > 0 ? index : []));
  const buckets = latency.buckets.slice(used[0], used[used.length - 1] + 1);
  const tallest = largest(buckets, ({ count }) => count);
  const labelEvery = Math.ceil(buckets.length / 8);
  const figures = { p50: latency.p50_ns, p99: latency.p99_ns, Maximum: latency.max_ns };
  return (
    <>
      <dl class="figures">
        {Object.entries(figures).map(([name, ns]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{formatDuration(ns)}</dd>
          </div>
        ))}
        <div>
          <dt>Waits</dt>
          <dd>{formatCount(latency.count)}</dd>
        </div>
      </dl>
      <div class="histogram" role="img" aria-label="Waits by their length">
        {buckets.map(({ from_ns, to_ns, count }, index) => (
          <div
            key={from_ns}
            title={`${formatDuration(from_ns)} to ${formatDuration(to_ns)}: ${formatCount(count)}`}
          >
            {count > 0 && <i style={{ height: `${ratio(count, tallest) * 100}%` }} />}
            {index % labelEvery === 0 && <span>{formatDuration(from_ns)}</span>}
          </div>
        ))}
      </div>
    </>
  );
}

/** `brief` is the few busiest threads, for under the CPU flame graph. */
export function SchedulerView({ brief }: { brief?: boolean }) {
  const place = usePlace();
  const query = useScope().query({ limit: brief ? BRIEF_ROWS : MAX_THREADS });
  const fetched = useApi('scheduler', query);
  const source = { route: 'scheduler', query, formats: ['json', 'svg'] };
  const counts = place.get('measure') === 'switches';
  const measure = (
    <Segments
      label="Measure"
      value={counts ? 'switches' : ''}
      options={[
        ['', 'Time'],
        ['switches', 'Switches'],
      ]}
      onChange={(measure) => place.update({ measure })}
    />
  );
  return (
    <>
      {!brief && (
        <div class="pair">
          <ContendersCard />
          <Card
            title="Run-queue latency"
            subtitle="from ready to running"
            source={source}
            fetched={fetched}
          >
            {({ latency }) => <Histogram latency={latency} />}
          </Card>
        </div>
      )}
      <Card
        title="Scheduler profile"
        basis={() => `Shares are of each thread's own ${counts ? 'switches' : 'time'}`}
        controls={measure}
        source={source}
        fetched={fetched}
      >
        {({ threads }) => <Threads threads={threads} counts={counts} brief={brief} />}
      </Card>
    </>
  );
}

// CPU tenancy in both directions: where each thread ran, and who ran on each CPU.

import {
  formatCount,
  formatDuration,
  formatPercent,
  largest,
  ratio,
  sum,
} from '../../base/numbers';
import { StackedBar, type Segment } from '../../widgets/bars';
import { Key } from '../../widgets/controls';
import { numberColumn, Table, type Column } from '../../widgets/table';
import type { Answers, Cpu, Tenant } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { useScope } from '../scope';
import { threadColumn } from './names';
import { collectedSeconds } from './processes';
import { BRIEF_ROWS, MAX_THREADS } from './scheduler';

/** Light enough for dark text, and first those that the scheduler profile beside it does not use. */
const CPU_COLORS = [2, 7, 3, 4, 1, 5].map((index) => `var(--series-${index})`);
const OWN_COLOR = 'var(--series-4)';
const OTHERS_COLOR = 'var(--series-1)';
const UNPROFILED_COLOR = 'var(--series-other)';
const MAX_SEGMENTS = 12;
const POINTS = 60;

const cpuColor = (cpu: number) => CPU_COLORS[cpu] ?? `hsl(${(cpu * 137.5) % 360} 48% 68%)`;

const loadColor = (share: number) =>
  `color-mix(in srgb, var(--series-0) ${Math.round(Math.min(1, share) * 100)}%, var(--raised))`;

/** In CPU order. A thread that roams over hundreds keeps its main ones, and the rest merge. */
function cpuSegments({ cpus, on_cpu_ns }: Tenant): Segment[] {
  const main = [...cpus].sort((a, b) => b.on_cpu_ns - a.on_cpu_ns).slice(0, MAX_SEGMENTS);
  const segments = main
    .sort((a, b) => a.cpu - b.cpu)
    .map(({ cpu, on_cpu_ns: value }) => ({ label: `CPU${cpu}`, color: cpuColor(cpu), value }));
  if (main.length === cpus.length) return segments;
  const value = on_cpu_ns - sum(main, (each) => each.on_cpu_ns);
  const label = `${cpus.length - main.length} more CPUs`;
  return [...segments, { label, color: 'var(--idle)', pale: true, value }];
}

function ByThread({ threads, brief }: { threads: Tenant[]; brief?: boolean }) {
  const ran = threads.filter((thread) => thread.on_cpu_ns > 0);
  if (ran.length === 0) return <Empty title="No thread ran here" />;
  const scale = largest(ran, (thread) => thread.on_cpu_ns);
  const used = [...new Set(ran.flatMap(({ cpus }) => cpus.map(({ cpu }) => cpu)))];
  const columns: Column<Tenant>[] = [
    threadColumn(brief ? '30%' : '18%'),
    {
      id: 'bar',
      title: 'Time on each CPU',
      width: brief ? '42%' : '64%',
      cell: (thread) => (
        <StackedBar
          name={thread.name}
          segments={cpuSegments(thread)}
          format={formatDuration}
          scale={scale}
        />
      ),
    },
    numberColumn('time', 'On CPU', (thread) => thread.on_cpu_ns, formatDuration),
    numberColumn('migrations', 'Migrations', (thread) => thread.migrations, formatCount, {
      needs: 'medium',
    }),
  ];
  const key = used
    .sort((a, b) => a - b)
    .map((cpu) => ({ label: `CPU${cpu}`, color: cpuColor(cpu) }));
  return (
    <>
      <Table
        label="Threads by CPU"
        rows={ran}
        columns={columns}
        sortParameter="tenants_by"
        pageRows={10}
      />
      {key.length <= 2 * MAX_SEGMENTS && <Key entries={key} />}
    </>
  );
}

function groups<T>(items: readonly T[], key: (item: T) => string): [string, T[]][] {
  const grouped = new Map<string, T[]>();
  for (const item of items) grouped.set(key(item), [...(grouped.get(key(item)) ?? []), item]);
  return [...grouped];
}

const coreOf = (cpu: Cpu) => `${cpu.package}:${cpu.core}`;

/** The whole machine at a glance: a row for each NUMA node, with SMT siblings joined. */
function Machine({ cpus, rangeNs }: { cpus: Cpu[]; rangeNs: number }) {
  const square = ({ cpu, on_cpu_ns, others_ns, unprofiled_ns }: Cpu) => {
    const share = ratio(on_cpu_ns + others_ns + unprofiled_ns, rangeNs);
    return (
      <span
        key={cpu}
        title={`CPU${cpu}: ${formatPercent(share)} busy, ${formatPercent(ratio(on_cpu_ns, rangeNs))} with the selection`}
        style={{ background: loadColor(share) }}
      >
        {cpu}
      </span>
    );
  };
  return (
    <div class="machine">
      {groups(cpus, ({ node }) => `NUMA node ${node}`).map(([node, members]) => (
        <div key={node}>
          <span class="muted">{node}</span>
          {groups(members, coreOf).map(([core, siblings]) => (
            <span key={core} class="core">
              {siblings.map(square)}
            </span>
          ))}
        </div>
      ))}
    </div>
  );
}

function occupants(cpu: Cpu, unknown: string): Segment[] {
  const named = (tasks: Cpu['others'], total: number, color: string, rest: string) => [
    ...tasks.map(({ name, on_cpu_ns }) => ({ label: name, color, value: on_cpu_ns })),
    { label: rest, color, value: total - sum(tasks, (task) => task.on_cpu_ns) },
  ];
  return [
    ...named(cpu.threads, cpu.on_cpu_ns, OWN_COLOR, 'more threads'),
    ...named(cpu.others, cpu.others_ns, OTHERS_COLOR, 'more processes'),
    { label: unknown, color: UNPROFILED_COLOR, pale: true, value: cpu.unprofiled_ns },
  ];
}

function Strip({ shares }: { shares: number[] }) {
  const edge = (step: number) => `${(step / shares.length) * 100}%`;
  const stops = shares.map((share, step) => `${loadColor(share)} ${edge(step)} ${edge(step + 1)}`);
  return <div class="bar" style={{ background: `linear-gradient(to right, ${stops.join()})` }} />;
}

function ByCpu({ answer }: { answer: Answers['tenancy'] }) {
  const rangeNs = collectedSeconds(answer) * 1e9;
  const { snapshot } = useScope().status;
  const cores = new Map(groups(answer.cpus, coreOf));
  const siblings = (cpu: Cpu) => (cores.get(coreOf(cpu)) ?? []).filter((each) => each !== cpu);
  const place = (cpu: Cpu) =>
    [
      `node ${cpu.node}`,
      `core ${cpu.core}`,
      ...siblings(cpu).map((each) => `with CPU${each.cpu}`),
    ].join(', ');
  const share = (ns: number) => formatPercent(ratio(ns, rangeNs));
  const who = (cpu: Cpu) => (
    <StackedBar
      name={`CPU${cpu.cpu}`}
      segments={occupants(cpu, snapshot ? 'not in the snapshot' : 'not profiled')}
      format={formatDuration}
      scale={rangeNs}
      whole={rangeNs}
    />
  );
  const columns: Column<Cpu>[] = [
    { id: 'cpu', title: 'CPU', sortBy: ({ cpu }) => -cpu, cell: ({ cpu }) => `CPU${cpu}` },
    {
      id: 'place',
      title: 'Place',
      needs: 'wide',
      cell: (cpu) => <span class="muted">{place(cpu)}</span>,
    },
    { id: 'who', title: 'Who ran', width: '42%', cell: who },
    {
      id: 'when',
      title: 'Selection over time',
      width: '26%',
      needs: 'medium',
      cell: (cpu) => <Strip shares={cpu.timeline} />,
    },
    numberColumn('own', 'Selection', (cpu) => cpu.on_cpu_ns, share),
    numberColumn('others', 'Others', (cpu) => cpu.others_ns + cpu.unprofiled_ns, share),
  ];
  return (
    <>
      <Machine cpus={answer.cpus} rangeNs={rangeNs} />
      <Table
        label="CPUs"
        rows={answer.cpus}
        columns={columns}
        sortParameter="cpus_by"
        defaultSort="own"
        pageRows={16}
      />
      <Key
        entries={[
          { label: 'The selected threads', color: OWN_COLOR },
          { label: 'Other processes', color: OTHERS_COLOR },
          ...(answer.cpus.some((cpu) => cpu.unprofiled_ns)
            ? [
                {
                  label: snapshot ? 'Not in the snapshot' : "Outside the daemon's scope",
                  color: UNPROFILED_COLOR,
                },
              ]
            : []),
        ]}
      />
    </>
  );
}

export function TenancyView({ brief }: { brief?: boolean }) {
  const query = useScope().query({ limit: brief ? BRIEF_ROWS : MAX_THREADS, points: POINTS });
  const card = {
    fetched: useApi('tenancy', query),
    source: { route: 'tenancy', query, formats: ['json', 'svg'] },
  };
  return (
    <>
      <Card
        title="CPU tenancy"
        subtitle="where each thread ran"
        basis={() => "Shares are of each thread's time on a CPU"}
        {...card}
      >
        {({ threads }) => <ByThread threads={threads} brief={brief} />}
      </Card>
      {!brief && (
        <Card
          title="Each CPU"
          subtitle="who ran on it"
          basis={(answer) =>
            `Shares are of the ${formatDuration(collectedSeconds(answer) * 1e9)} that were collected`
          }
          {...card}
        >
          {(answer) => <ByCpu answer={answer} />}
        </Card>
      )}
    </>
  );
}

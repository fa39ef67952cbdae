// Every process of the range, also those that have exited. Short-lived ones share a row.

import {
  formatBytes,
  formatDuration,
  formatLoad,
  largest,
  plural,
  ratio,
  sum,
} from '../../base/numbers';
import { useShortcuts } from '../../base/keys';
import { usePlace, withChanges } from '../../base/place';
import { useRef } from 'preact/hooks';
import { Sparkline } from '../../widgets/bars';
import { SearchField } from '../../widgets/controls';
import { Meter, numberColumn, Table, type Column } from '../../widgets/table';
import type { Answer, Answers, Process } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { hostLink, processLink, useScope } from '../scope';
import { formatMoment } from '../time/clock';

const MAX_PROCESSES = 5000;
const SPARKLINE_POINTS = 40;

export function collectedSeconds({ from, to, quality }: Answer): number {
  return to - from - sum(quality.gaps, (gap) => Math.min(gap.to, to) - Math.max(gap.from, from));
}

/** Such as `shop/cart-7d9c5-x2x9z server`; or empty. */
export function containerOf({ namespace, pod, container_name, container }: Process): string {
  return `${pod && `${namespace}/${pod} `}${container_name || container.slice(0, 12)}`.trim();
}

export function Fate({ process }: { process: Process }) {
  const { clock, status } = useScope();
  if (process.exited === null) return null;
  return (
    <span class={process.oom_killed ? 'badge danger' : 'badge'}>
      {process.oom_killed ? 'OOM-killed' : 'exited'}{' '}
      {formatMoment(process.exited, clock, status.now)}
    </span>
  );
}

/** The rate is over the time from the first start to the last exit, however long the range is. */
function runsText({ count, forks, first_started, started, exited }: Process): string {
  const seconds = (exited ?? started) - (first_started ?? started);
  const pace = `in ${formatDuration(seconds * 1e9)}, ${formatLoad(ratio(count, seconds))}/s`;
  return `${plural(count, forks ? 'fork' : 'short run')} ${pace}`;
}

function Name({ process }: { process: Process }) {
  const place = usePlace();
  const { id, pid, exe, name, count } = process;
  const href =
    count > 1
      ? hostLink(place, { comm: name, exe, view: 'cpu' })
      : processLink(place, { process: id, pid });
  return (
    <span class="named">
      <a class="name" href={href} title={exe}>
        {process.role || name || '(no name)'}
      </a>
      {process.runtime && <span class="badge">{process.runtime}</span>}
      {count > 1 ? <span class="badge">{runsText(process)}</span> : <Fate process={process} />}
    </span>
  );
}

function textColumn(id: string, title: string, width: string, text: (row: Process) => string) {
  const cell = (row: Process) => (
    <span class="muted" title={text(row)}>
      {text(row)}
    </span>
  );
  return { id, title, width, kind: 'wide', sortBy: text, cell } satisfies Column<Process>;
}

function columnsFor(answer: Answers['processes']): Column<Process>[] {
  const seconds = collectedSeconds(answer);
  const { processes } = answer;
  const top = largest(processes, (row) => largest(row.sparkline ?? [], (cores) => cores));
  const busiest = largest(processes, (row) => row.on_cpu_ns);
  const perSecond = (bytes: number) => `${formatBytes(ratio(bytes, seconds))}/s`;
  const cores = (row: Process) => (
    <Meter share={ratio(row.on_cpu_ns, busiest)}>
      {formatLoad(ratio(row.on_cpu_ns / 1e9, seconds))}
    </Meter>
  );
  return [
    {
      ...textColumn('name', 'Process', '30%', (row) => row.role || row.name),
      cell: (row) => <Name process={row} />,
    },
    numberColumn('pid', 'PID', (row) => row.pid, String, {
      cell: (row) => <span class="muted">{row.count > 1 ? 'many' : row.pid}</span>,
    }),
    {
      ...textColumn(
        'parent',
        'Parent',
        '11%',
        (row) => row.parent_name || String(row.parent_pid || ''),
      ),
      needs: 'medium',
    },
    {
      ...textColumn(
        'unit',
        'Unit or container',
        '16%',
        (row) => containerOf(row) || row.unit || row.cgroup,
      ),
      needs: 'medium',
    },
    {
      id: 'shape',
      title: 'CPU over time',
      needs: 'wide',
      cell: (row) => <Sparkline values={row.sparkline ?? []} top={top} />,
    },
    numberColumn('cpu', 'Cores', (row) => row.on_cpu_ns, String, { cell: cores, width: '84px' }),
    numberColumn(
      'delay',
      'Run-queue delay',
      (row) => row.runnable_ns,
      (ns) => `${formatDuration(ratio(ns, seconds))}/s`,
      {
        needs: 'medium',
        hint: 'Time that its threads waited for a CPU, in each second',
      },
    ),
    numberColumn('alloc', 'Allocation', (row) => row.alloc_bytes, perSecond, {
      needs: 'wide',
      hint: 'Bytes allocated, where probes are armed',
    }),
    numberColumn('faults', 'Page faults', (row) => row.fault_bytes, perSecond, {
      needs: 'wide',
      hint: 'Memory touched for the first time',
    }),
  ];
}

function matches(process: Process, text: string): boolean {
  const { name, role, pid, parent_name, exe, unit, container, workload, cgroup } = process;
  return [
    name,
    role,
    pid,
    parent_name,
    exe,
    unit,
    container,
    containerOf(process),
    workload,
    cgroup,
  ]
    .join('\n')
    .toLowerCase()
    .includes(text.toLowerCase());
}

/** The list, narrowed by the page's search. */
export function useFoundProcesses(wanted = true) {
  const scope = useScope();
  const text = usePlace().get('find').trim();
  const query = scope.query({
    group: null,
    merge_short: 1,
    limit: MAX_PROCESSES,
    points: SPARKLINE_POINTS,
  });
  const all = useApi('processes', wanted ? query : null);
  // A row of short runs has only the last one's PID.
  const isPid = /^[1-9]\d{0,6}$/.test(text);
  const byPid = useApi(
    'processes',
    wanted && isPid ? withChanges(query, { pid: text, merge_short: null }) : null,
  );
  const exact = byPid.data?.processes.filter(({ pid }) => String(pid) === text) ?? [];
  const others = all.data?.processes.filter(
    (row) => matches(row, text) && !exact.some(({ id }) => id === row.id),
  );
  const data = all.data && { ...all.data, processes: [...exact, ...(others ?? [])] };
  return { ...all, loading: all.loading || byPid.loading, data, query };
}

export function ProcessesView() {
  const place = usePlace();
  const field = useRef<HTMLInputElement>(null);
  useShortcuts({ '/': () => field.current?.focus() });
  const { query, ...fetched } = useFoundProcesses();
  const text = place.get('find');
  const search = (
    <SearchField
      label="Search processes"
      placeholder="Search by name, PID or unit"
      inputRef={field}
      value={text}
      live
      onChange={(find) => place.update({ find }, text ? 'replace' : 'push')}
    />
  );
  return (
    <Card
      title="Processes"
      controls={search}
      source={{ route: 'processes', query }}
      basis={(answer) =>
        `Cores and rates are averages over the ${formatDuration(collectedSeconds(answer) * 1e9)} collected`
      }
      fetched={fetched}
    >
      {(answer) => {
        const rows = answer.processes;
        if (rows.length === 0) return <Empty title="No process found" />;
        return (
          <Table
            label="Processes"
            rows={rows}
            columns={columnsFor(answer)}
            sortParameter="sort"
            defaultSort="cpu"
          />
        );
      }}
    </Card>
  );
}

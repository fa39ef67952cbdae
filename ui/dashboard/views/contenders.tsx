// Why runnable threads had no CPU: their own quota, or whoever ran in their place.

import { formatCount, formatDuration, ratio, sum } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { StackedBar } from '../../widgets/bars';
import { Key, Segments } from '../../widgets/controls';
import { Meter, numberColumn, Table, type Column } from '../../widgets/table';
import type { Answers } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { useScope } from '../scope';
import { ProcessName } from './names';

const MAX_CONTENDERS = 1000;

function Causes({ answer }: { answer: Answers['contenders'] }) {
  const delay = (own: boolean) =>
    sum(answer.processes, (each) => (each.own === own ? each.delay_ns : 0));
  const known = [
    { label: 'Own CPU quota', color: 'var(--series-5)', value: answer.quota_ns },
    { label: 'Hypervisor or interrupts', color: 'var(--series-6)', value: answer.stolen_ns },
    { label: 'Other processes', color: 'var(--series-1)', value: delay(false) },
    { label: 'Own threads', color: 'var(--series-4)', value: delay(true) },
  ];
  const rest = Math.max(0, answer.runnable_ns - sum(known, ({ value }) => value));
  const segments = [
    ...known,
    { label: 'Unattributed', color: 'var(--idle)', pale: true, value: rest },
  ];
  return (
    <div class="causes">
      <StackedBar name="Delay" segments={segments} format={formatDuration} />
      <Key
        entries={segments.map(({ label, color, value }) => ({
          label: `${label} ${formatDuration(value)}`,
          color,
        }))}
      />
    </div>
  );
}

function columns<Row extends Answers['contenders']['cgroups'][number]>(
  whole: number,
  needs?: Column<Row>['needs'],
): Column<Row>[] {
  return [
    {
      id: 'cgroup',
      title: 'Cgroup',
      kind: 'wide',
      width: '38%',
      needs,
      cell: ({ cgroup, container_path }) => <span title={cgroup}>{container_path ?? cgroup}</span>,
    },
    numberColumn('delay', 'Delay caused', (row) => row.delay_ns, String, {
      cell: (row) => (
        <Meter share={ratio(row.delay_ns, whole)}>{formatDuration(row.delay_ns)}</Meter>
      ),
    }),
    numberColumn('count', 'Times', (row) => row.count, formatCount),
  ];
}

function Contenders({ answer, byCgroup }: { answer: Answers['contenders']; byCgroup: boolean }) {
  if (answer.runnable_ns === 0) return <Empty title="No thread waited for a CPU" />;
  const common = { label: 'Contenders', sortParameter: 'contenders_by', pageRows: 6 };
  return (
    <>
      <Causes answer={answer} />
      {byCgroup ? (
        <Table {...common} rows={answer.cgroups} columns={columns(answer.runnable_ns)} />
      ) : (
        <Table
          {...common}
          rows={answer.processes}
          columns={[
            {
              id: 'name',
              title: 'Process',
              kind: 'wide',
              width: '34%',
              cell: (row) => <ProcessName task={row} />,
            },
            ...columns<(typeof answer.processes)[number]>(answer.runnable_ns, 'medium'),
          ]}
        />
      )}
    </>
  );
}

export function ContendersCard() {
  const place = usePlace();
  const query = useScope().query({ limit: MAX_CONTENDERS });
  const fetched = useApi('contenders', query);
  const byCgroup = place.get('contenders') === 'cgroup';
  const controls = (
    <Segments
      label="Contenders by"
      value={byCgroup ? 'cgroup' : ''}
      options={[
        ['', 'Process'],
        ['cgroup', 'Cgroup'],
      ]}
      onChange={(contenders) => place.update({ contenders })}
    />
  );
  return (
    <Card
      title="Who took the CPU"
      basis={({ runnable_ns }) =>
        `Shares are of ${formatDuration(runnable_ns)} of waiting for a CPU`
      }
      controls={controls}
      source={{ route: 'contenders', query }}
      fetched={fetched}
    >
      {(answer) => <Contenders answer={answer} byCgroup={byCgroup} />}
    </Card>
  );
}

// Who holds memory and who allocates it: what is live, page faults, or every allocation.

import { KINDS } from '../../base/kinds';
import { formatPercent, ratio } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { amountUnits, describeWeight, rateUnits } from '../../base/weights';
import { focusing, NO_ZOOM } from '../../flame/options';
import { Segments } from '../../widgets/controls';
import { Meter, numberColumn, Table, type Column } from '../../widgets/table';
import type { Answers } from '../api/answers';
import { useApi } from '../api/client';
import { Card } from '../card';
import { momentParameters, SAMPLE_FILTERS, useScope } from '../scope';
import { ArmButton, useProbes } from './probes';
import { StacksCard } from './stacks';

const MAX_FUNCTIONS = 2000;

const isType = ({ category }: { category: string }) => category === 'type';

function Types({ answer }: { answer: Answers['functions'] }) {
  const place = usePlace();
  const types = answer.functions.filter(isType);
  const amount = amountUnits(answer);
  const rate = rateUnits(answer, answer.covered_ns);
  const columns: Column<(typeof types)[number]>[] = [
    {
      id: 'name',
      title: 'Type',
      kind: 'wide',
      width: '64%',
      sortBy: ({ name }) => name,
      cell: (row) => <a href={place.href(focusing(row))}>{row.name}</a>,
    },
    numberColumn('share', 'Share', ({ total }) => total, String, {
      cell: ({ total }) => (
        <Meter share={ratio(total, answer.total)}>
          {formatPercent(ratio(total, answer.total))}
        </Meter>
      ),
    }),
    numberColumn('amount', amount.label, ({ total }) => total, amount.format),
  ];
  if (rate.name === 'rate') {
    columns.push(numberColumn('rate', rate.label, ({ total }) => total, rate.format));
  }
  return (
    <Table
      label="Types"
      rows={types}
      columns={columns}
      sortParameter="types_by"
      defaultSort="share"
      pageRows={20}
    />
  );
}

/** Only a JVM's samples name types. */
function TypesCard({ kind }: { kind: string }) {
  const scope = useScope();
  const query = scope.query(
    { kind, ...momentParameters(scope), limit: MAX_FUNCTIONS },
    SAMPLE_FILTERS,
  );
  const fetched = useApi('functions', query);
  if (!fetched.data?.functions.some(isType)) return null;
  return (
    <Card
      title="By type"
      basis={(answer) => `Shares are of ${describeWeight(answer, answer.total)}`}
      source={{ route: 'functions', query }}
      fetched={fetched}
    >
      {(answer) => <Types answer={answer} />}
    </Card>
  );
}

function adviceFor(kind: string, armed: boolean): string | undefined {
  if (kind === 'inuse') {
    return 'Live memory is followed once a process has touched 4 MiB while it was being profiled.';
  }
  if (kind !== 'alloc') return undefined;
  return armed
    ? 'Probes are armed, and have seen no allocation in this range.'
    : 'No probe was armed in this range. Arm probes on a running process. A JVM, a Go program and page faults need none.';
}

export function AllocationView({ kind, running }: { kind: string; running: boolean }) {
  const place = usePlace();
  const { pid, status } = useScope();
  const probes = useProbes(pid);
  const canArm = kind !== 'inuse' && pid && running && status.can_control;
  const controls = (
    <>
      {canArm && <ArmButton probes={probes} />}
      <Segments
        label="Source"
        value={kind}
        options={[
          ['inuse', 'Live'],
          ['faults', 'Page faults'],
          ['alloc', 'Allocations'],
        ]}
        onChange={(kind) => place.update({ ...NO_ZOOM, kind })}
      />
      <Segments
        label="Weight"
        value={place.get('weight') === 'count' ? 'count' : ''}
        options={[
          ['', 'Bytes'],
          ['count', KINDS[kind].counted],
        ]}
        onChange={(weight) => place.update({ weight })}
      />
    </>
  );
  return (
    <>
      <StacksCard
        title={kind === 'inuse' ? 'Live memory flame graph' : 'Allocation flame graph'}
        subtitle={kind === 'inuse' ? 'at the end of the range' : 'allocated, not live'}
        kind={kind}
        controls={controls}
        advice={adviceFor(kind, probes.sources.length > 0)}
        replay
      />
      {kind !== 'faults' && <TypesCard kind={kind} />}
    </>
  );
}

// Who allocates: from probes, or from page faults, which need none.

import { useState } from 'preact/hooks';
import { KINDS } from '../../base/kinds';
import { formatPercent, ratio } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { amountUnits, rateUnits } from '../../base/weights';
import { focusing, NO_ZOOM } from '../../flame/options';
import { Segments } from '../../widgets/controls';
import { Meter, numberColumn, Table, type Column } from '../../widgets/table';
import type { Answers } from '../api/answers';
import { apiPath, request, useApi } from '../api/client';
import { Card } from '../card';
import { SAMPLE_FILTERS, useScope } from '../scope';
import { StacksCard } from './stacks';

const ARMED_SECONDS = 30;
const MAX_FUNCTIONS = 2000;

function ArmButton({ pid }: { pid: string }) {
  const place = usePlace();
  const { live } = useScope();
  const [armed, setArmed] = useState(false);
  const [error, setError] = useState('');
  const arm = async () => {
    const query = new URLSearchParams({ pid, seconds: String(ARMED_SECONDS) });
    setError('');
    await request(apiPath('alloc', query), { method: 'POST' });
    setArmed(true);
    setTimeout(() => setArmed(false), ARMED_SECONDS * 1000);
    place.update({ kind: 'alloc', ...(!live && { from: null, to: null, moment: null }) });
  };
  return (
    <>
      {error && (
        <span class="danger" role="alert">
          {error}
        </span>
      )}
      <button
        class="primary"
        disabled={armed}
        title="Probes run under the daemon's allocation budget, and end by themselves"
        onClick={() => void arm().catch((failure: Error) => setError(failure.message))}
      >
        {armed ? 'Probes are armed' : `Arm probes for ${ARMED_SECONDS} s`}
      </button>
    </>
  );
}

function Types({ answer }: { answer: Answers['functions'] }) {
  const place = usePlace();
  const types = answer.functions.filter((row) => row.category === 'type');
  if (types.length === 0) return <p class="muted">These samples name no types. A JVM's do.</p>;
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
    numberColumn('rate', rate.label, ({ total }) => total, rate.format),
  ];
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

function TypesCard() {
  const query = useScope().query({ kind: 'alloc', limit: MAX_FUNCTIONS }, SAMPLE_FILTERS);
  return (
    <Card
      title="By type"
      source={{ route: 'functions', query }}
      fetched={useApi('functions', query)}
    >
      {(answer) => <Types answer={answer} />}
    </Card>
  );
}

export function AllocationView({ kind, running }: { kind: string; running: boolean }) {
  const place = usePlace();
  const { pid, status } = useScope();
  const controls = (
    <>
      {pid && running && status.can_control && <ArmButton pid={pid} />}
      <Segments
        label="Source"
        value={kind}
        options={[
          ['faults', 'Page faults'],
          ['alloc', 'Probes'],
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
  const advice =
    kind === 'alloc'
      ? 'No probe was armed in this range. Arm probes on a running process, or start a JVM with -XX:+DTraceAllocProbes. Page faults need neither.'
      : undefined;
  return (
    <>
      <StacksCard
        title="Allocation flame graph"
        subtitle="allocated, not live"
        kind={kind}
        controls={controls}
        advice={advice}
        replay
      />
      {kind === 'alloc' && <TypesCard />}
    </>
  );
}

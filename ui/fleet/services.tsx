// A fleet's front page: its services, and the functions that cost most across them.

import { formatCount, formatLoad, formatPercent, largest, ratio } from '../base/numbers';
import { usePlace } from '../base/place';
import type { Answers } from '../dashboard/api/answers';
import { useApi } from '../dashboard/api/client';
import { Card, Empty } from '../dashboard/card';
import { useScope, viewLink } from '../dashboard/scope';
import { SearchField } from '../widgets/controls';
import { Meter, numberColumn, Table, type Column } from '../widgets/table';
import type { FleetService, Load } from './answers';

const MAX_SERVICES = 5000;
const MAX_FUNCTIONS = 100;

export function loadColumns<Row extends Load>(rows: readonly Row[]): Column<Row>[] {
  const busiest = largest(rows, ({ cores }) => cores);
  const queued = (row: Row) => ratio(row.runnable_ns, row.runnable_ns + row.on_cpu_ns);
  return [
    numberColumn<Row>('cores', 'Cores', ({ cores }) => cores, String, {
      width: '84px',
      cell: ({ cores }) => <Meter share={ratio(cores, busiest)}>{formatLoad(cores)}</Meter>,
    }),
    numberColumn<Row>('queued', 'Queued', queued, formatPercent, {
      hint: 'Of the time that its threads wanted a CPU',
    }),
  ];
}

function Busiest({ service }: { service: FleetService }) {
  const place = usePlace();
  const filter = service.pod_count > 0 ? 'pod' : 'host';
  return (
    <span class="named">
      {(filter === 'pod' ? service.pods : service.hosts).map((name) => (
        <a
          key={name}
          class="name plain"
          title={name}
          href={viewLink(place, 'cpu', { service: service.name, [filter]: name })}
        >
          {name}
        </a>
      ))}
    </span>
  );
}

function Services({ rows }: { rows: FleetService[] }) {
  const place = usePlace();
  if (rows.length === 0) return <Empty title="No service found" />;
  const count = (id: string, title: string, value: (row: FleetService) => number) =>
    numberColumn(id, title, value, formatCount, {
      cell: (row) =>
        value(row) > 0 && (
          <a href={viewLink(place, 'peers', { service: row.name })}>{formatCount(value(row))}</a>
        ),
    });
  const columns: Column<FleetService>[] = [
    {
      id: 'name',
      title: 'Service',
      kind: 'wide',
      width: '24%',
      sortBy: ({ name }) => name,
      cell: ({ name }) => <a href={viewLink(place, 'why', { service: name })}>{name}</a>,
    },
    ...loadColumns(rows),
    count('hosts', 'Hosts', (row) => row.host_count),
    count('pods', 'Pods', (row) => row.pod_count),
    {
      id: 'busiest',
      title: 'Busiest',
      kind: 'wide',
      width: '46%',
      needs: 'medium',
      cell: (row) => <Busiest service={row} />,
    },
  ];
  return (
    <Table label="Services" rows={rows} columns={columns} sortParameter="sort" pageRows={15} />
  );
}

export function ServicesCard() {
  const place = usePlace();
  const query = useScope().query({ group: null, thread: null, limit: MAX_SERVICES });
  const text = place.get('find');
  const search = (
    <SearchField
      label="Search services"
      placeholder="Search by name"
      value={text}
      live
      onChange={(find) => place.update({ find }, text ? 'replace' : 'push')}
    />
  );
  return (
    <Card
      title="Services"
      controls={search}
      source={{ route: 'services', query, formats: ['json', 'text'] }}
      fetched={useApi('services', query)}
    >
      {({ services }) => (
        <Services
          rows={services.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))}
        />
      )}
    </Card>
  );
}

type Row = Answers['functions']['functions'][number] & {
  groups?: { name: string; self: number }[];
};

function Functions({ answer }: { answer: Answers['functions'] }) {
  const place = usePlace();
  const rows: Row[] = answer.functions.filter(({ self }) => self > 0);
  if (rows.length === 0) return <Empty title="No samples here" />;
  const link = (row: Row, service?: string) =>
    viewLink(place, 'cpu', {
      function: row.name,
      function_id: row.id,
      ...(service ? { service } : { group: 'service' }),
    });
  const columns: Column<Row>[] = [
    {
      id: 'name',
      title: 'Function',
      kind: 'wide',
      width: '40%',
      cell: (row) => (
        <a href={link(row)} title={row.module}>
          {row.name}
        </a>
      ),
    },
    numberColumn<Row>('self', 'Self', ({ self }) => ratio(self, answer.total), formatPercent),
    {
      id: 'services',
      title: 'In services',
      kind: 'wide',
      width: '50%',
      cell: (row) => (
        <span class="named">
          {row.groups?.map(({ name, self }) => (
            <a key={name} class="name plain" href={link(row, name)}>
              {name} <span class="muted">{formatPercent(ratio(self, row.self))}</span>
            </a>
          ))}
        </span>
      ),
    },
  ];
  return (
    <Table label="Functions" rows={rows} columns={columns} sortParameter="top_by" pageRows={10} />
  );
}

export function CostliestCard() {
  const query = useScope().query({ group: 'service', limit: MAX_FUNCTIONS }, ['match', 'drop']);
  return (
    <Card
      title="Costliest functions"
      subtitle="across all services"
      basis={() => "Shares are of the fleet's CPU time"}
      source={{ route: 'functions', query, formats: ['json', 'text'] }}
      fetched={useApi('functions', query)}
    >
      {(answer) => <Functions answer={answer} />}
    </Card>
  );
}

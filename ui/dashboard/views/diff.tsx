// The selection against a baseline: another range, or another process.

import { useState } from 'preact/hooks';
import { formatCount, formatSigned, largest, plural, ratio } from '../../base/numbers';
import { usePlace, withChanges, type Changes, type Place } from '../../base/place';
import { rateUnits, spellOut } from '../../base/weights';
import { NO_ZOOM } from '../../flame/options';
import { SearchField, Select } from '../../widgets/controls';
import { numberColumn, Table, type Column } from '../../widgets/table';
import type { Answers, Change, Process, Range } from '../api/answers';
import { apiPath, request, useApi } from '../api/client';
import { Card, Caveats, Empty } from '../card';
import { history, rangeParameters, SAMPLE_FILTERS, useScope, type Scope } from '../scope';
import { everQuery, lifetime, likeliest, overlap, type Service } from '../service';
import { formatMoment, formatRange } from '../time/clock';
import { parseTime } from '../time/parse';
import { RangeField } from '../time/picker';
import { SHAPES, StacksCard } from './stacks';

const MAX_CHANGES = 100;
const EARLIER = { 'An hour earlier': 3600, 'A day earlier': 86400, 'A week earlier': 604800 };
const NO_BASELINE: Changes = { base_from: null, base_to: null, base_pid: null, base_process: null };

interface Baseline {
  label: string;
  parameters: Changes;
}

const shifted = ({ from, to }: Range, seconds: number) => ({
  from: from - seconds,
  to: to - seconds,
});

function runBaseline(run: Process, scope: Scope): Baseline {
  const { now, clock, range, status } = scope;
  const life = overlap(lifetime(run, now), history(scope)) ?? lifetime(run, now);
  const lastPart = { from: Math.max(life.from, life.to - (range.to - range.from)), to: life.to };
  const during = overlap(life, range) ?? lastPart;
  return {
    label: `PID ${run.pid}, started ${formatMoment(run.started, clock, status.now)}`,
    parameters: { ...rangeParameters(during, 'base_'), base_pid: run.pid, base_process: run.id },
  };
}

/** The likeliest comes first: after a restart, that is the run before. */
function baselines(scope: Scope, current: Range, { process, runs }: Service): Baseline[] {
  const life = process ? lifetime(process, scope.now) : { from: 0, to: Infinity };
  const spans = Object.entries({
    'The span before': current.to - current.from,
    ...EARLIER,
  }).flatMap(([label, seconds]) => {
    const range = overlap(shifted(current, seconds), life);
    return range ? { label, parameters: rangeParameters(range, 'base_') } : [];
  });
  const newest = runs.filter((run) => run !== process).reverse();
  const earlier = newest.filter((run) => run.started < life.from);
  const others = [...earlier, ...newest.filter((run) => !earlier.includes(run))];
  return [...spans, ...others.map((run) => runBaseline(run, scope))];
}

function chosenBaseline(place: Place): Changes | undefined {
  const given = [...place.params].filter(([name]) => name.startsWith('base_'));
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

interface PickerProps {
  options: Baseline[];
  chosen: Changes;
  current: Range;
}

function BaselinePicker({ options, chosen, current }: PickerProps) {
  const place = usePlace();
  const scope = useScope();
  const { clock, now, status } = scope;
  // A baseline in the URL is fixed in time, so the range that it is compared with must be too.
  const compare = (parameters: Changes) =>
    place.update({ ...NO_BASELINE, ...rangeParameters(scope.range), ...parameters });
  const [problem, setProblem] = useState('');
  const compareWithPid = async (pid: string) => {
    setProblem('');
    if (!pid) return compare({});
    const path = apiPath('processes', everQuery(scope, { pid }));
    const run = likeliest((await request<Answers['processes']>(path, {})).processes, scope);
    if (run) compare(runBaseline(run, scope).parameters);
    else setProblem(`The store knows no process with PID ${pid}.`);
  };
  const isChosen = ({ parameters }: Baseline) =>
    Object.keys(NO_BASELINE).every((name) => String(parameters[name]) === String(chosen[name]));
  const index = options.findIndex(isChosen);
  const time = (end: 'from' | 'to') =>
    parseTime(String(chosen[`base_${end}`]), clock, now) ?? current[end];
  return (
    <section class="card toolbar" aria-label="Baseline">
      <strong class="figure">{formatRange(current, clock, status.now)}</strong>
      <Select
        label="compared with"
        value={String(index)}
        options={[
          ...(index < 0 ? [['-1', 'Your own choice'] as const] : []),
          ...options.map(({ label }, position) => [String(position), label] as const),
        ]}
        onChange={(position) => compare(options[Number(position)].parameters)}
      />
      <RangeField
        label="Baseline range"
        range={{ from: time('from'), to: time('to') }}
        onRange={(range) => compare({ ...chosen, ...rangeParameters(range, 'base_') })}
      />
      <span class="muted">PID</span>
      <SearchField
        label="Baseline PID"
        placeholder="any other"
        value={String(chosen.base_pid ?? '')}
        onChange={(pid) =>
          void compareWithPid(pid).catch((error: Error) => setProblem(error.message))
        }
      />
      {problem && (
        <span class="danger" role="alert">
          {problem}
        </span>
      )}
    </section>
  );
}

function Changes({ answer }: { answer: Answers['diff'] }) {
  const place = usePlace();
  const { format, label } = rateUnits(answer, answer.covered_ns);
  const change = (row: Change) => row.self - row.base_self;
  const biggest = largest(answer.changes, (row) => Math.abs(change(row)));
  const bar = (row: Change) => (
    <div class={change(row) > 0 ? 'change up' : 'change down'}>
      <i style={{ width: `${ratio(Math.abs(change(row)), biggest) * 50}%` }} />
    </div>
  );
  const columns: Column<Change>[] = [
    {
      id: 'name',
      title: 'Function',
      kind: 'wide',
      width: '40%',
      sortBy: ({ name }) => name,
      cell: ({ name }) => <a href={place.href({ ...NO_ZOOM, function: name })}>{name}</a>,
    },
    { id: 'bar', title: '', width: '20%', cell: bar },
    numberColumn('change', `Change in ${label.toLowerCase()}`, change, (weight) =>
      formatSigned(weight, format),
    ),
    numberColumn('base', 'Baseline', (row) => row.base_self, format),
    numberColumn('self', 'Selection', (row) => row.self, format),
    numberColumn('samples', 'Samples', (row) => row.samples, formatCount),
    numberColumn(
      'sigmas',
      'Certainty',
      (row) => row.sigmas,
      (sigmas) => `${sigmas.toFixed(0)} σ`,
      { hint: 'The change in standard deviations of sampling noise' },
    ),
  ];
  if (answer.base.total === 0) {
    return <Empty title="The baseline has no samples">Choose another range or another run.</Empty>;
  }
  return (
    <>
      {answer.changes.length > 0 ? (
        <Table
          label="Changes"
          rows={answer.changes}
          columns={columns}
          sortParameter="changes_by"
          pageRows={6}
        />
      ) : (
        <p>No function changed by more than sampling noise.</p>
      )}
      <footer>
        <span class="quality">
          <span class="spacer">{plural(answer.noise, 'function')} left out as sampling noise</span>
          Baseline: <Caveats answer={answer.base} />
        </span>
      </footer>
    </>
  );
}

function totals(answer: Answers['diff']): string {
  const rate = ({ total, covered_ns }: typeof answer.base) =>
    spellOut(rateUnits(answer, covered_ns || 1), total);
  return `by self weight; the total went from ${rate(answer.base)} to ${rate(answer)}`;
}

export function DiffView({ kind, service }: { kind: string; service: Service }) {
  const place = usePlace();
  const scope = useScope();
  // Time in which a process did not exist would thin out its rates.
  const life = service.process && lifetime(service.process, scope.now);
  const current = (life && overlap(scope.range, life)) ?? scope.range;
  const options = baselines(scope, current, service);
  const before = rangeParameters(shifted(current, current.to - current.from), 'base_');
  const chosen = chosenBaseline(place) ?? options.at(0)?.parameters ?? before;
  const comparison = { ...rangeParameters(current), ...chosen };
  const query = scope.query({ kind, ...comparison }, [...SAMPLE_FILTERS, ...SHAPES]);
  const fetched = useApi('diff', withChanges(query, { limit: MAX_CHANGES }));
  return (
    <>
      <BaselinePicker options={options} chosen={chosen} current={current} />
      <Card
        title="Largest changes"
        subtitle={fetched.data && totals(fetched.data)}
        source={{ route: 'diff', query }}
        fetched={fetched}
      >
        {(answer) => <Changes answer={answer} />}
      </Card>
      <StacksCard
        title="Differential flame graph"
        subtitle="a box is as wide as both sides together"
        kind={kind}
        comparison={comparison}
      />
    </>
  );
}

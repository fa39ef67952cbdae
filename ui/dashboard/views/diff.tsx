// The selection against a baseline: the one that the server chooses, another range, or another
// process.

import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { plural } from '../../base/numbers';
import { choose, usePlace, withChanges, type Changes, type Place } from '../../base/place';
import { amountUnits, rateUnits, spellOut } from '../../base/weights';
import { Changes as ChangesTable } from '../../flame/changes';
import { SearchField, Select } from '../../widgets/controls';
import type { Answers, Range } from '../api/answers';
import { apiPath, request, useApi } from '../api/client';
import { Card, Caveats, Empty } from '../card';
import { rangeParameters, SAMPLE_FILTERS, useScope, type Scope } from '../scope';
import { everQuery, lifetime, likeliest, overlap, type Service } from '../service';
import { compared } from '../share';
import { formatMoment, formatRange } from '../time/clock';
import { RangeField } from '../time/picker';
import { SHAPES, StacksCard } from './stacks';

const MAX_CHANGES = 100;
const EARLIER = { 'An hour earlier': 3600, 'A day earlier': 86400, 'A week earlier': 604800 };
const NO_BASELINE: Changes = { base_from: null, base_to: null, base_pid: null, base_process: null };

type Diff = Answers['diff'];

interface Choice {
  label: string;
  parameters: Changes;
}

const shifted = ({ from, to }: Range, seconds: number) => ({
  from: from - seconds,
  to: to - seconds,
});

const runParameters = ({ id, pid }: { id: number; pid: number }): Changes => ({
  base_pid: pid,
  base_process: id,
});

const lifeOf = ({ process }: Service, now: number): Range =>
  process ? lifetime(process, now) : { from: 0, to: Infinity };

/** The first leaves the choice to the server. */
function choices(scope: Scope, service: Service, answer?: Diff): Choice[] {
  const { clock, now, range, status } = scope;
  const life = lifeOf(service, now);
  const current = overlap(range, life) ?? range;
  const earlier = { 'The span before': current.to - current.from, ...EARLIER };
  const spans = Object.entries(earlier).flatMap(([label, seconds]) => {
    const span = overlap(shifted(current, seconds), life);
    return span ? { label, parameters: rangeParameters(span, 'base_') } : [];
  });
  const runs = (answer?.baseline.runs ?? []).map((run) => ({
    label: `PID ${run.pid}, started ${formatMoment(run.started, clock, status.now)}`,
    parameters: runParameters(run),
  }));
  const usual = runs.length > 0 ? 'The previous run' : 'The span before';
  const others = [...spans, ...runs].filter(({ label }) => label !== usual);
  return [{ label: usual, parameters: {} }, ...others];
}

function chosenBaseline(place: Place): Changes {
  return Object.fromEntries([...place.params].filter(([name]) => name.startsWith('base_')));
}

function BaselinePicker({ options, answer }: { options: Choice[]; answer?: Diff }) {
  const place = usePlace();
  const scope = useScope();
  const { clock, range, status } = scope;
  const chosen = chosenBaseline(place);
  // A baseline in the URL is fixed in time, so the range that it is compared with must be too.
  const compare = (parameters: Changes) =>
    place.update({ ...NO_BASELINE, ...rangeParameters(range), ...parameters });
  const [problem, setProblem] = useState('');
  const compareWithPid = async (pid: string) => {
    setProblem('');
    if (!pid) return compare({});
    const path = apiPath('processes', everQuery(scope, { pid }));
    const run = likeliest((await request<Answers['processes']>(path, {})).processes, scope);
    if (run) compare(runParameters(run));
    else setProblem(`The store knows no process with PID ${pid}.`);
  };
  const isChosen = ({ parameters }: Choice) =>
    Object.keys(NO_BASELINE).every((name) => String(parameters[name]) === String(chosen[name]));
  const index = options.findIndex(isChosen);
  // Another range of the run that is shown, even if the server chose that run.
  const compareWithRange = (span: Range) =>
    compare({
      ...(answer && rangeParameters(answer)),
      base_process: answer?.baseline.parameters.base_process,
      ...chosen,
      ...rangeParameters(span, 'base_'),
    });
  return (
    <section class="card toolbar" aria-label="Baseline">
      <strong class="figure">{formatRange(answer ?? range, clock, status.now)}</strong>
      <Select
        label="compared with"
        value={String(index)}
        options={[
          ...(index < 0 ? [['-1', 'Your own choice'] as const] : []),
          ...options.map(({ label }, position) => [String(position), label] as const),
        ]}
        onChange={(position) => compare(options[Number(position)].parameters)}
      />
      <RangeField label="Baseline range" range={answer?.base ?? range} onRange={compareWithRange} />
      <span class="muted">PID</span>
      <SearchField
        label="Baseline PID"
        placeholder="any other"
        value={String(chosen.base_pid ?? '')}
        onChange={(pid) =>
          void compareWithPid(pid).catch((error: Error) => setProblem(error.message))
        }
      />
      <Select
        label="scaled"
        value={choose(place.get('scale'), ['time', 'total', 'none'])}
        options={[
          ['time', 'To the same duration'],
          ['total', 'To the same total'],
          ['none', 'Not at all'],
        ]}
        onChange={(scale) => place.update({ scale })}
      />
      {problem && (
        <span class="danger" role="alert">
          {problem}
        </span>
      )}
    </section>
  );
}

/** A rate would mislead unless both sides cover the same time. */
const unitsOf = (answer: Diff) =>
  answer.scale === 'time' ? rateUnits(answer, answer.covered_ns || 1) : amountUnits(answer);

function Changes({ answer }: { answer: Diff }) {
  if (answer.base.total === 0) {
    return (
      <Empty title="The baseline has no samples">
        {answer.baseline.text} Choose another range or another run.
      </Empty>
    );
  }
  return (
    <>
      <p class="muted">{answer.baseline.text}</p>
      <ChangesTable comparison={answer} units={unitsOf(answer)} />
      <footer>
        <span class="quality">
          <span class="spacer">{plural(answer.noise, 'function')} left out as sampling noise</span>
          Baseline: <Caveats answer={answer.base} />
        </span>
      </footer>
    </>
  );
}

function totals(answer: Diff): string {
  const total = (side: Diff['base']) =>
    spellOut(unitsOf({ ...answer, covered_ns: side.covered_ns }), side.total);
  return `the total went from ${total(answer.base)} to ${total(answer)}`;
}

interface Props {
  kind: string;
  service: Service;
  /** In place of the choice of runs and ranges. */
  picker?: ComponentChildren;
}

export function DiffView({ kind, service, picker }: Props) {
  const place = usePlace();
  const scope = useScope();
  // The server takes given ranges as they are, and time before or after the process would thin
  // out its rates.
  const lived = place.get('base_from') && overlap(scope.range, lifeOf(service, scope.now));
  const asked = { kind, ...(lived && rangeParameters(lived)), ...chosenBaseline(place) };
  const query = scope.query(asked, [...SAMPLE_FILTERS, ...SHAPES, 'scale']);
  const fetched = useApi('diff', withChanges(query, { limit: MAX_CHANGES }));
  const answer = fetched.data;
  compared.useFill(fetched.loading ? undefined : answer?.baseline.parameters);
  return (
    <>
      {picker ?? <BaselinePicker options={choices(scope, service, answer)} answer={answer} />}
      <Card
        title="Largest changes"
        subtitle={answer && totals(answer)}
        basis={() => "Shares are of the baseline's total, and of the selection's"}
        source={{ route: 'diff', query }}
        fetched={fetched}
      >
        {(shown) => <Changes answer={shown} />}
      </Card>
      {answer && (
        <StacksCard
          title="Differential flame graph"
          subtitle="a box is as wide as both sides together"
          kind={kind}
          diff={answer}
        />
      )}
    </>
  );
}

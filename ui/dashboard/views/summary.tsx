// What `pilotlight why` says: the findings, where the working threads' time went, and what changed.

import { formatDuration, formatPercent, plural, ratio } from '../../base/numbers';
import { usePlace, type Changes } from '../../base/place';
import { StackedBar } from '../../widgets/bars';
import { Swatch } from '../../widgets/controls';
import { Icon } from '../../widgets/icon';
import { Meter, numberColumn, Table, type Column } from '../../widgets/table';
import type { Finding, Lead, Program, TimeShare, Why } from '../api/answers';
import { useApi } from '../api/client';
import { Card } from '../card';
import { reasonColor } from '../reasons';
import { hostLink, useScope, viewLink } from '../scope';
import { summarized } from '../share';
import { TABS } from '../tabs';
import { TimelineCard } from '../time/timeline';
import { FollowButton } from './probes';

const LEAST_PROGRAM_SHARE = 0.01;

const REASONS: Partial<Record<TimeShare['type'], string>> = {
  code: 'running',
  gc: 'gc',
  queue: 'preempted',
  quota: 'quota',
};

const colorOf = ({ type, reason }: TimeShare) =>
  `var(--${type === 'kernel' ? 'series-2' : reasonColor(REASONS[type] ?? reason)})`;

/** Only a tab with a flame graph shows a function. */
const focusOn = (row: TimeShare): Changes =>
  ['cpu', 'offcpu', 'wall'].includes(row.view) ? { function: row.function } : {};

function useLeads(): (lead: Lead, more?: Changes) => string {
  const place = usePlace();
  const { pid } = useScope();
  return ({ view, parameters }, more) => {
    const changes = { ...parameters, ...more };
    const isOfHost = pid && TABS.find((tab) => tab.view === view)?.hostOnly;
    return isOfHost ? hostLink(place, { view, ...changes }) : viewLink(place, view, changes);
  };
}

/** The server puts commands in backticks. */
function Sentence({ text }: { text: string }) {
  const parts = text.split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

function FindingItem({ finding }: { finding: Finding }) {
  const link = useLeads();
  const { text, view, severity, effects = [], follow } = finding;
  return (
    <li class={severity === 'remark' ? 'remark' : ''}>
      {severity !== 'remark' && <Icon name="warning" />}
      <div>
        <p>
          <Sentence text={text} />{' '}
          <a href={link(finding)}>Show in {TABS.find((tab) => tab.view === view)?.title}</a>
        </p>
        {effects.map((effect) => (
          <p key={effect} class="muted effect">
            {effect}
          </p>
        ))}
        {follow && <FollowButton {...follow} />}
      </div>
    </li>
  );
}

function Time({ why }: { why: Why }) {
  const link = useLeads();
  const columns: Column<TimeShare>[] = [
    {
      id: 'name',
      title: 'Spent in',
      kind: 'wide',
      width: '32%',
      cell: (row) => (
        <a href={link(row)} title={row.name}>
          <Swatch color={colorOf(row)} />
          {row.type === 'wait' && row.object ? `waits for ${row.name}` : row.name}
        </a>
      ),
    },
    {
      id: 'place',
      title: 'Its largest part',
      kind: 'wide',
      width: '50%',
      cell: (row) =>
        row.function && (
          <a class="plain" href={link(row, focusOn(row))} title={row.place}>
            <span class="muted">
              {row.function_share && `${formatPercent(row.function_share)} of it `}in
            </span>{' '}
            {row.place ?? row.function}
          </a>
        ),
    },
    numberColumn('time', 'Time', (row) => row.time_ns, formatDuration, { needs: 'medium' }),
    numberColumn('share', 'Share', (row) => ratio(row.time_ns, why.working_ns), formatPercent),
  ];
  const segments = why.time.map((row) => ({
    label: row.name,
    color: colorOf(row),
    value: row.time_ns,
  }));
  return (
    <section>
      <h3>Where the working threads' time went</h3>
      <StackedBar name="Working time" segments={segments} format={formatDuration} />
      <Table label="Time" rows={why.time} columns={columns} sortParameter="time_by" pageRows={8} />
    </section>
  );
}

function Earlier({ why: { baseline, changes } }: { why: Why }) {
  const link = useLeads();
  return (
    <section>
      <h3>What differs from earlier</h3>
      {baseline && changes.length === 0 && <p>Nothing differs by more than noise.</p>}
      <ul class="differences" aria-label="Differences">
        {changes.map((change) => (
          <li key={change.text}>
            {change.text} <a href={link(change)}>Show</a>
          </li>
        ))}
      </ul>
      <p class="muted">{baseline?.text ?? 'The store has nothing earlier to compare with.'}</p>
    </section>
  );
}

function Programs({ programs }: { programs: Program[] }) {
  const place = usePlace();
  const columns: Column<Program>[] = [
    {
      id: 'name',
      title: 'Program',
      kind: 'wide',
      width: '50%',
      cell: ({ name, processes }) => (
        <span class="named">
          <a class="name" href={viewLink(place, 'why', { comm: name })}>
            {name}
          </a>
          {processes > 1 && <span class="faint">{plural(processes, 'process', 'processes')}</span>}
        </span>
      ),
    },
    numberColumn('ran', 'On CPU', (row) => row.on_cpu_ns, formatDuration),
    numberColumn('queued', 'Queued', (row) => row.queued_ns, formatDuration, { needs: 'medium' }),
    numberColumn('stalled', 'Stalled', (row) => row.stalled_ns, formatDuration),
    numberColumn('share', 'Share', (row) => row.share, String, {
      cell: ({ share }) => <Meter share={share}>{formatPercent(share)}</Meter>,
    }),
  ];
  return (
    <section>
      <h3>Whose time it was</h3>
      <Table
        label="Programs"
        rows={programs}
        columns={columns}
        sortParameter="programs_by"
        pageRows={5}
      />
    </section>
  );
}

function Summary({ why }: { why: Why }) {
  // A launcher has a sliver before its exec.
  const programs = why.programs.filter(({ share }) => share >= LEAST_PROGRAM_SHARE);
  const isCalm = why.findings.every(({ severity }) => severity === 'remark');
  return (
    <div class="summary">
      {isCalm && <p class="verdict">{why.summary}</p>}
      {why.findings.length > 0 && (
        <ul class={isCalm ? 'findings calm' : 'findings'} aria-label="Findings">
          {why.findings.map((finding, index) => (
            <FindingItem key={index} finding={finding} />
          ))}
        </ul>
      )}
      {why.notes.map((note) => (
        <p key={note} class="muted">
          <Sentence text={note} />
        </p>
      ))}
      {why.working_ns > 0 && (
        <div class="sections">
          <Time why={why} />
          <div>
            <Earlier why={why} />
            {programs.length > 1 && <Programs programs={programs} />}
          </div>
        </div>
      )}
    </div>
  );
}

export function SummaryView() {
  const place = usePlace();
  const query = useScope().query({ group: null });
  const fetched = useApi('why', query);
  summarized.useFill(fetched.data?.baseline?.parameters);
  return (
    <>
      <Card
        title="Summary"
        basis={({ working_ns }) =>
          `Shares are of the ${formatDuration(working_ns)} that threads ran, queued or stalled`
        }
        source={{ route: 'why', query, formats: ['json', 'text'] }}
        fetched={fetched}
      >
        {(why) => <Summary why={why} />}
      </Card>
      <TimelineCard
        kind="wall"
        splits={['reason']}
        working
        controls={<a href={viewLink(place, 'heatmap')}>Heat map</a>}
      />
    </>
  );
}

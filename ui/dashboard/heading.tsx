// What a page is about: the process with its other runs, and what stands out in it.

import { usePlace, type Changes } from '../base/place';
import { Select } from '../widgets/controls';
import { Icon } from '../widgets/icon';
import type { Process } from './api/answers';
import { useApi } from './api/client';
import { goingTo, history, processLink, useScope, viewLink, type Scope } from './scope';
import { lifetime, overlap, type Service } from './service';
import { TABS } from './tabs';
import { formatMoment } from './time/clock';
import { FollowButton } from './views/probes';
import { Fate } from './views/processes';

/** Moves the range to the end of the process's life, unless the two already meet. */
function rangeFor(process: Process, scope: Scope): Changes {
  const { range, now } = scope;
  const life = lifetime(process, now);
  if (overlap(life, range)) return {};
  const from = Math.max(life.from, life.to - (range.to - range.from), history(scope).from);
  return goingTo({ from: Math.floor(from), to: Math.floor(life.to) + 1 });
}

function Runs({ process, runs }: { process: Process; runs: Process[] }) {
  const place = usePlace();
  const scope = useScope();
  const index = runs.indexOf(process);
  const link = (run: Process) =>
    processLink(
      place,
      { process: run.id, pid: run.pid },
      { view: place.get('view'), ...rangeFor(run, scope) },
    );
  const caption = (run: Process) =>
    `PID ${run.pid}, started ${formatMoment(run.started, scope.clock, scope.status.now)}`;
  return (
    <nav class="toolbar" aria-label="Runs of this service">
      {index > 0 && <a href={link(runs[index - 1])}>Earlier run</a>}
      <Select
        label={`Run ${index + 1} of ${runs.length}`}
        value={String(index)}
        options={runs.map((run, position) => [String(position), caption(run)])}
        onChange={(position) => place.go(link(runs[Number(position)]))}
      />
      {index < runs.length - 1 && <a href={link(runs[index + 1])}>Later run</a>}
    </nav>
  );
}

export function ProcessHeading({ service }: { service: Service }) {
  const place = usePlace();
  const scope = useScope();
  const { process, runs } = service;
  if (service.error) return <p class="danger">{service.error}</p>;
  if (!process) return <p class="muted">The store knows no process with PID {scope.pid}.</p>;
  const facts = [
    process.exe,
    process.unit || process.cgroup,
    process.container && `container ${process.container.slice(0, 12)}`,
    `started ${formatMoment(process.started, scope.clock, scope.status.now)}`,
  ];
  const elsewhere = !overlap(lifetime(process, scope.now), scope.range);
  return (
    <div class="toolbar heading">
      <span class="muted name">{facts.filter(Boolean).join('  ·  ')}</span>
      {process.runtime && <span class="badge">{process.runtime}</span>}
      <Fate process={process} />
      {process.note && <span class="muted">{process.note}</span>}
      {elsewhere && (
        <a href={place.href(rangeFor(process, scope))}>
          It did not run in this range: go to when it did
        </a>
      )}
      <span class="spacer" />
      {runs.length > 1 && <Runs process={process} runs={runs} />}
    </div>
  );
}

export function Findings() {
  const place = usePlace();
  const findings = useApi('findings', useScope().query()).data?.findings ?? [];
  if (findings.length === 0) return null;
  return (
    <ul class="findings" aria-label="Findings">
      {findings.map(({ text, view, parameters, follow }, index) => (
        <li key={index}>
          <Icon name="warning" />
          <span>
            {text}{' '}
            <a href={viewLink(place, view, parameters)}>
              Show in {TABS.find((tab) => tab.view === view)?.title}
            </a>
            {follow && (
              <>
                {' '}
                <FollowButton {...follow} />
              </>
            )}
          </span>
        </li>
      ))}
    </ul>
  );
}

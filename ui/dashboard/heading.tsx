// What a page is about: the process with its other runs.

import { usePlace, type Changes } from '../base/place';
import { Select } from '../widgets/controls';
import type { Process } from './api/answers';
import { Notice } from './notices';
import { goingTo, history, processLink, useScope, type Scope } from './scope';
import { lifetime, overlap } from './service';
import { formatMoment } from './time/clock';
import { containerOf, Fate } from './views/processes';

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

export function ProcessHeading({ process, runs }: { process: Process; runs: Process[] }) {
  const place = usePlace();
  const scope = useScope();
  const facts = [
    process.exe,
    !process.container_name && (process.unit || process.cgroup),
    process.container && `${process.pod ? 'pod' : 'container'} ${containerOf(process)}`,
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

export function UnknownProcess({ error }: { error?: string }) {
  const { pid, status } = useScope();
  const scoped = status.collector?.features.whole_host === false;
  return (
    <Notice>
      {error ?? `The ${status.snapshot ? 'snapshot' : 'store'} knows no process with PID ${pid}.`}
      {!error &&
        scoped &&
        ' This daemon profiles only part of the host, so it may be outside its scope.'}
    </Notice>
  );
}

// What threads waited on: peers, files and locks, with each lock's holders, and what the other
// side was doing meanwhile.

import { useState } from 'preact/hooks';
import { shortName } from '../../base/names';
import { formatDuration, formatPercent, plural, ratio } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { More } from '../../widgets/table';
import type { Answers, ChainStep, Holder, WaitObject } from '../api/answers';
import { useApi } from '../api/client';
import { Card } from '../card';
import { processLink, SAMPLE_FILTERS, threadPattern, useScope, viewLink } from '../scope';
import { Stack, withoutSuffix } from './names';

const MAX_OBJECTS = 100;
const FIRST_OBJECTS = 3;
const MAX_HOLDERS = 3;

const stalledNs = ({ wait_ns, idle_ns }: WaitObject) => wait_ns - idle_ns;

function InFunction({ name }: { name: string }) {
  return name ? (
    <>
      {' '}
      in <strong title={name}>{shortName(withoutSuffix(name))}</strong>
    </>
  ) : null;
}

function HolderLine({ holder }: { holder: Holder }) {
  return (
    <li>
      <details>
        <summary>
          held {formatPercent(holder.share)} of the time that others waited, by{' '}
          <strong>{holder.name}</strong>
          <InFunction name={holder.function} />
        </summary>
        <Stack
          frames={holder.stack}
          own={holder.stack.filter((frame) => withoutSuffix(frame) === holder.function).pop()}
        />
      </details>
    </li>
  );
}

function activity({ object, reason }: ChainStep): string {
  if (object) return `waiting on ${object}`;
  if (reason === 'preempted' || reason === 'quota') return 'waiting for a CPU';
  if (reason === 'sleep') return 'sleeping';
  return reason === 'running' ? reason : `waiting (${reason})`;
}

function StepLine({ step, depth }: { step: ChainStep; depth: number }) {
  const view = step.reason === 'running' ? 'cpu' : 'offcpu';
  return (
    <li class="step" style={{ marginLeft: 14 * depth }}>
      because{' '}
      <a href={processLink(usePlace(), { process: 0, pid: step.pid }, { process: null, view })}>
        {step.name}
      </a>{' '}
      <span class="faint">{step.pid}</span> spent {formatPercent(step.share)} of its working time{' '}
      {activity(step)}
      <InFunction name={step.function} />
    </li>
  );
}

function ObjectRow({ object, whole }: { object: WaitObject; whole: number }) {
  const place = usePlace();
  const { name, type, device, program, accepted, holders, chain, count } = object;
  const { pid } = useScope();
  const stalled = stalledNs(object);
  const only = { object: threadPattern(name) };
  const where = device ?? (accepted ? 'clients of this port' : pid ? '' : program);
  return (
    <li>
      <div>
        <strong class="figure">{formatDuration(stalled || object.idle_ns)}</strong>{' '}
        <span class="badge">{stalled ? type : 'idle'}</span>
        <p class="muted">
          {stalled > 0 && `${formatPercent(Math.min(1, ratio(stalled, whole)))} of stalls, `}
          {plural(count, 'wait')}
        </p>
      </div>
      <div>
        <p class="named">
          <a class="name" title={name} href={viewLink(place, 'offcpu', only)}>
            {name}
          </a>
          <span class="faint">{where}</span>
        </p>
        <p class="muted">
          <a href={viewLink(place, 'threads', only)}>Longest waits</a>
          <InFunction name={object.function} />
        </p>
      </div>
      <ul class="blame">
        {holders.slice(0, MAX_HOLDERS).map((holder, index) => (
          <HolderLine key={index} holder={holder} />
        ))}
        {chain.map((step, index) => (
          <StepLine key={index} step={step} depth={index} />
        ))}
      </ul>
    </li>
  );
}

function Objects({ answer: { objects, stalled_ns } }: { answer: Answers['objects'] }) {
  const stalledOn = objects.filter((object) => stalledNs(object) > 0).length;
  const [more, setMore] = useState(0);
  const shown = more || Math.min(stalledOn, FIRST_OBJECTS);
  return (
    <>
      {stalledOn === 0 && (
        <p class="muted">No work stalled on a peer, a file, a lock or a child.</p>
      )}
      <ul class="waits objects">
        {objects.slice(0, shown).map((object, index) => (
          <ObjectRow key={index} object={object} whole={stalled_ns} />
        ))}
      </ul>
      <More
        shown={shown}
        count={objects.length}
        onMore={(count) => setMore(count || FIRST_OBJECTS)}
      />
    </>
  );
}

export function ObjectsCard() {
  const query = useScope().query({ limit: MAX_OBJECTS, group: null }, SAMPLE_FILTERS);
  return (
    <Card
      title="Waited on"
      subtitle="what held up work, and who is to blame"
      basis={({ stalled_ns }) => `Threads stalled for ${formatDuration(stalled_ns)}`}
      source={{ route: 'objects', query, formats: ['json', 'text'] }}
      fetched={useApi('objects', query)}
    >
      {(answer) => <Objects answer={answer} />}
    </Card>
  );
}

// One span of a lane, in words.

import { formatDuration } from '../../base/numbers';
import type { TracedThread } from '../api/answers';
import { useScope } from '../scope';
import { formatMillisecond } from '../time/clock';
import { briefStack, Frames, withoutSuffix } from '../views/names';
import { WaitedIn, WokenBy } from '../views/wakers';
import { stateOf } from './draw';
import type { Span } from './model';

const TOOLTIP_FRAMES = 10;

function sampling({ cause, lengthNs, weightNs }: Span): string | undefined {
  const weight = formatDuration(weightNs);
  if (cause.merged) return `One of several short spans, of ${weight} in all: zoom in for each`;
  return weightNs > lengthNs ? `Sampled: it stands for ${weight}` : undefined;
}

function Heading({ span }: { span: Span }) {
  const { cause, lengthNs, from } = span;
  const length = `${cause.at_least ? 'at least ' : ''}${formatDuration(lengthNs)}`;
  return (
    <div>
      <p>
        <strong>
          {stateOf(cause).label}
          {lengthNs > 0 && ` for ${length}`}
        </strong>{' '}
        {cause.reason && <span class="badge">{cause.reason}</span>}
      </p>
      <p class="muted">from {formatMillisecond(from / 1000, useScope().clock)}</p>
      {cause.object && <p class="object">on {cause.object}</p>}
      {sampling(span) && <p class="muted">{sampling(span)}</p>}
    </div>
  );
}

export function SpanSummary({ span }: { span: Span }) {
  const { waker } = span;
  return (
    <>
      <Heading span={span} />
      <div class="stack">
        <Frames names={briefStack(span.stack, span.function, TOOLTIP_FRAMES)} own={span.function} />
      </div>
      {waker && (
        <p>
          Woken by {waker.interrupt ? 'an interrupt or a timer' : `${waker.name} ${waker.tid}`}
          {waker.function && ` in ${withoutSuffix(waker.function)}`}
        </p>
      )}
    </>
  );
}

/** For time without a sample, the exact counters are all that is known. */
export function LaneSummary({ thread }: { thread: TracedThread }) {
  const { on_cpu_ns, runnable_ns, sleeping_ns, uninterruptible_ns } = thread;
  return (
    <>
      <strong>No sample here</strong>
      <p class="muted">
        In all, {thread.name} ran for {formatDuration(on_cpu_ns)}, queued for{' '}
        {formatDuration(runnable_ns)} and waited for{' '}
        {formatDuration(sleeping_ns + uninterruptible_ns)}.
      </p>
    </>
  );
}

export function SpanDetails({ span }: { span: Span }) {
  const side = { ...span.thread, function: span.function, stack: span.stack };
  return (
    <ul class="waits pairs" aria-label="Chosen span">
      <li>
        <Heading span={span} />
        <WaitedIn side={side} verb={span.cause.state === 'running' ? 'ran' : 'waited'} />
        {span.waker && <WokenBy waker={span.waker} pid={side.pid} />}
      </li>
    </ul>
  );
}

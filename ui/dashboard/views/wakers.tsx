// Who ended each wait, and from where.

import { useState } from 'preact/hooks';
import { formatDuration, formatPercent, plural, ratio } from '../../base/numbers';
import { More } from '../../widgets/table';
import type { Side, Waker, Wakeup } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { SAMPLE_FILTERS, useScope } from '../scope';
import { Stack, ThreadName } from './names';
import { WaitFilters } from './waits';

const MAX_WAKEUPS = 200;
const FIRST_WAKEUPS = 6;

/** Its process, unless that goes without saying. */
function Owner({ side, pid }: { side: Side; pid?: number }) {
  const title = side.role || side.process_name;
  if (title === side.name || (side.pid > 0 && side.pid === pid)) return null;
  return <span class="muted name">of {title}</span>;
}

/** `pid` is that of the thread that it woke. */
export function WokenBy({ waker, pid }: { waker: Waker; pid: number }) {
  return (
    <div role="group" aria-label="Woken by">
      <p class="named">
        <span class="muted">until</span>
        {waker.process_name ? (
          <>
            <ThreadName thread={waker} />
            <Owner side={waker} pid={pid} />
          </>
        ) : (
          <strong>{waker.interrupt ? 'an interrupt or a timer' : 'an unknown thread'}</strong>
        )}
        <span class="muted">woke it{waker.stack.length > 0 && ' from'}</span>
      </p>
      {waker.stack.length > 0 && <Stack frames={waker.stack} own={waker.function} />}
    </div>
  );
}

export function WaitedIn({ side, verb = 'waited' }: { side: Side; verb?: string }) {
  return (
    <div role="group" aria-label="Waited">
      <p class="named">
        <ThreadName thread={side} />
        {side.role && <Owner side={side} />} <span class="muted">{verb} in</span>
      </p>
      <Stack frames={side.stack} own={side.function} />
    </div>
  );
}

function Pair({ wakeup, whole }: { wakeup: Wakeup; whole: number }) {
  const { blocked, waker, wait_ns, count, reason } = wakeup;
  return (
    <li>
      <div>
        <strong class="figure">{formatPercent(ratio(wait_ns, whole))}</strong>{' '}
        <span class="badge">{reason}</span>
        <p class="muted">
          {formatDuration(wait_ns)} in {plural(count, 'wait')}
        </p>
      </div>
      <WaitedIn side={blocked} />
      <WokenBy waker={waker} pid={blocked.pid} />
    </li>
  );
}

export function WakersView() {
  const [shown, setShown] = useState(FIRST_WAKEUPS);
  const query = useScope().query({ limit: MAX_WAKEUPS }, SAMPLE_FILTERS);
  return (
    <Card
      title="Wakers"
      subtitle="who ended each wait"
      basis={({ total_ns }) => `Shares are of ${formatDuration(total_ns)} of waits that ended`}
      controls={<WaitFilters stateless />}
      source={{ route: 'wakers', query }}
      fetched={useApi('wakers', query)}
    >
      {({ wakers, total_ns }) =>
        wakers.length === 0 ? (
          <Empty title="No wake-ups here">
            A thread that never woke has no waker: the Off-CPU tab shows where it is blocked.
          </Empty>
        ) : (
          <>
            <ul class="waits pairs">
              {wakers.slice(0, shown).map((wakeup, index) => (
                <Pair key={index} wakeup={wakeup} whole={total_ns} />
              ))}
            </ul>
            <More shown={shown} count={wakers.length} onMore={setShown} />
          </>
        )
      }
    </Card>
  );
}

// Why threads wait: off-CPU stacks, the threads that are blocked now, and who wakes them.

import { useState } from 'preact/hooks';
import { formatDuration, formatPercent, plural, ratio } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { Check, Select } from '../../widgets/controls';
import { More } from '../../widgets/table';
import type { BlockedThread, Wakeup } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { SAMPLE_FILTERS, useScope } from '../scope';
import { Stack, ThreadName } from './names';
import { StacksCard } from './stacks';

const REASONS = [
  ['', 'Any'],
  ['lock', 'Lock or futex'],
  ['disk', 'Disk'],
  ['network', 'Network'],
  ['pipe', 'Pipe'],
  ['poll', 'Poll'],
  ['sleep', 'Sleep'],
  ['page-fault', 'Page fault'],
  ['child', 'Child'],
  ['preempted', 'Preempted'],
  ['quota', 'CPU quota'],
  ['other', 'Other'],
] as const;

const STATES = [
  ['', 'Any'],
  ['sleeping', 'Sleeping'],
  ['uninterruptible', 'Uninterruptible'],
  ['runnable', 'Runnable'],
] as const;

const MAX_BLOCKED = 500;
const MAX_WAKEUPS = 200;
const FIRST_WAKEUPS = 6;
const MAX_STACKS = 12;
const MAX_NAMES = 4;

function IdleSwitch() {
  const place = usePlace();
  return (
    <Check
      checked={place.get('hide_idle') === '1'}
      onChange={(on) => place.update({ hide_idle: on ? 1 : null })}
    >
      Hide idle threads
    </Check>
  );
}

/** `stateless` is for wake-ups, which are not kept by state. */
export function WaitFilters({ stateless }: { stateless?: boolean }) {
  const place = usePlace();
  return (
    <>
      <IdleSwitch />
      <Select<string>
        label="Reason"
        options={REASONS}
        value={place.get('reason')}
        onChange={(reason) => place.update({ reason })}
      />
      {!stateless && (
        <Select<string>
          label="State"
          options={STATES}
          value={place.get('state')}
          onChange={(state) => place.update({ state })}
        />
      )}
    </>
  );
}

/** Threads with one stack, such as an idle pool, make one entry. */
function sameStacks(threads: BlockedThread[]): BlockedThread[][] {
  const groups = new Map<string, BlockedThread[]>();
  for (const thread of threads) {
    const key = [thread.process, ...thread.stack].join('\n');
    groups.set(key, [...(groups.get(key) ?? []), thread]);
  }
  return [...groups.values()];
}

function Blocked({ threads }: { threads: BlockedThread[] }) {
  const [{ wait_ns, reason, state, stack }] = threads;
  return (
    <li>
      <p>
        <strong class="figure">{formatDuration(wait_ns)}</strong>{' '}
        <span class="badge">{reason}</span> <span class="muted">{state}</span>
      </p>
      <div>
        {threads.slice(0, MAX_NAMES).map((thread) => (
          <ThreadName key={thread.tid} thread={thread} />
        ))}
        {threads.length > MAX_NAMES && (
          <span class="muted">and {threads.length - MAX_NAMES} more</span>
        )}
      </div>
      <Stack frames={stack} />
    </li>
  );
}

function BlockedCard() {
  const query = useScope().query({ limit: MAX_BLOCKED }, SAMPLE_FILTERS);
  return (
    <Card
      title="Still blocked"
      subtitle="at the end of the range, longest first"
      source={{ route: 'blocked', query }}
      fetched={useApi('blocked', query)}
    >
      {({ threads }) => {
        const groups = sameStacks(threads);
        if (groups.length === 0) return <p class="muted">No thread is in a long wait.</p>;
        return (
          <ul class="waits">
            {groups.slice(0, MAX_STACKS).map((group, index) => (
              <Blocked key={index} threads={group} />
            ))}
            {groups.length > MAX_STACKS && (
              <li class="muted">
                {plural(groups.length - MAX_STACKS, 'more stack')}: narrow the threads to see them.
              </li>
            )}
          </ul>
        );
      }}
    </Card>
  );
}

export function OffCpuView() {
  return (
    <>
      <StacksCard title="Off-CPU flame graph" kind="offcpu" controls={<WaitFilters />} replay />
      <BlockedCard />
    </>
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
      <div role="group" aria-label="Waited">
        <p class="named">
          <ThreadName thread={blocked} /> <span class="muted">waited in</span>
        </p>
        <Stack frames={blocked.stack} />
      </div>
      <div role="group" aria-label="Woken by">
        <p class="named">
          <span class="muted">until</span>
          {waker.process ? (
            <ThreadName thread={waker} />
          ) : (
            <strong>{waker.interrupt ? 'an interrupt or a timer' : 'an unknown thread'}</strong>
          )}
          {waker.process > 0 && waker.pid !== blocked.pid && (
            <span class="muted name">of {waker.process_name}</span>
          )}
          <span class="muted">woke it{waker.stack.length > 0 && ' from'}</span>
        </p>
        {waker.stack.length > 0 && <Stack frames={waker.stack} />}
      </div>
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

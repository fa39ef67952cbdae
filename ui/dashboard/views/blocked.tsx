// The threads that are in a long wait at the end of the range.

import { useState } from 'preact/hooks';
import { formatDuration, plural } from '../../base/numbers';
import { More } from '../../widgets/table';
import type { BlockedThread } from '../api/answers';
import { useApi } from '../api/client';
import { Card } from '../card';
import { SAMPLE_FILTERS, useScope } from '../scope';
import { Stack, ThreadName } from './names';

const MAX_BLOCKED = 5000;
const FIRST_STACKS = 8;
const MAX_NAMES = 4;

/** Threads with one stack and object, such as an idle pool, make one entry. */
function sameStacks(threads: BlockedThread[]): BlockedThread[][] {
  const groups = new Map<string, BlockedThread[]>();
  for (const thread of threads) {
    const key = [thread.process, thread.object, thread.holder?.tid, ...thread.stack].join('\n');
    const group = groups.get(key) ?? [];
    group.push(thread);
    groups.set(key, group);
  }
  return [...groups.values()];
}

/** A waiting Java thread is many frames deep in the JDK and the JVM. */
const ownJavaFrame = (stack: string[]) =>
  stack.filter((frame) => /^(?!(java|jdk|sun)\.)\S+_\[j\]$/.test(frame)).pop();

function Blocked({ threads }: { threads: BlockedThread[] }) {
  const [first] = threads;
  const longest = formatDuration(first.wait_ns);
  const shortest = formatDuration(threads[threads.length - 1].wait_ns);
  return (
    <li>
      <div>
        <strong class="figure">
          {first.at_least && 'at least '}
          {shortest === longest ? longest : `${shortest} to ${longest}`}
        </strong>{' '}
        <span class="badge">{first.reason}</span> <span class="muted">{first.state}</span>
        {first.object && <p class="object">on {first.object}</p>}
        {first.holder && (
          <p class="name">
            held by {first.holder.name} <span class="faint">{first.holder.tid}</span>
          </p>
        )}
      </div>
      <div>
        {threads.slice(0, MAX_NAMES).map((thread) => (
          <ThreadName key={thread.tid} thread={thread} />
        ))}
        {threads.length > MAX_NAMES && (
          <span class="muted">and {threads.length - MAX_NAMES} more</span>
        )}
      </div>
      <Stack frames={first.stack} own={ownJavaFrame(first.stack)} />
    </li>
  );
}

function List({ threads }: { threads: BlockedThread[] }) {
  const [shown, setShown] = useState(FIRST_STACKS);
  const groups = sameStacks(threads);
  return (
    <>
      <ul class="waits">
        {groups.slice(0, shown).map((group, index) => (
          <Blocked key={index} threads={group} />
        ))}
      </ul>
      <More shown={shown} count={groups.length} onMore={setShown} />
    </>
  );
}

function Threads({ threads }: { threads: BlockedThread[] }) {
  const stalled = threads.filter(({ idle }) => !idle);
  const idle = threads.filter(({ idle }) => idle);
  if (threads.length === 0) return <p class="muted">No thread is in a long wait.</p>;
  return (
    <>
      {stalled.length === 0 && <p class="muted">No thread is blocked in the middle of its work.</p>}
      <List threads={stalled} />
      {idle.length > 0 && (
        <details class="idle">
          <summary>{plural(idle.length, 'idle thread')}, waiting for work</summary>
          <List threads={idle} />
        </details>
      )}
    </>
  );
}

export function BlockedCard() {
  const query = useScope().query({ limit: MAX_BLOCKED }, SAMPLE_FILTERS);
  return (
    <Card
      title="Still blocked"
      subtitle="at the end of the range, longest first"
      source={{ route: 'blocked', query }}
      fetched={useApi('blocked', query)}
    >
      {({ threads }) => <Threads threads={threads} />}
    </Card>
  );
}

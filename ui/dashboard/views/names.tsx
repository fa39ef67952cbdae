// Processes, threads and stacks, as table cells show them.

import { shortName } from '../../base/names';
import { plural } from '../../base/numbers';
import { usePlace, type Changes } from '../../base/place';
import type { Column } from '../../widgets/table';
import type { Task, Thread } from '../api/answers';
import { processLink, threadPattern, useScope } from '../scope';

/** One that is outside the daemon's scope has no page to lead to. */
type Linked<T> = T & { profiled?: boolean };

const hasPage = ({ process, pid, profiled }: Linked<Task>) =>
  process > 0 && pid > 0 && profiled !== false;

export function ProcessName({ task }: { task: Linked<Task> }) {
  const place = usePlace();
  return (
    <span class="named">
      <a class="name" href={hasPage(task) ? processLink(place, task) : undefined}>
        {task.name || '(no name)'}
      </a>
      <span class="faint">{task.pid || ''}</span>
      {task.profiled === false && <span class="faint">not profiled</span>}
    </span>
  );
}

/** Its name leads to the current view of the threads of that name, and its ID to that of it alone. */
export function ThreadName({ thread }: { thread: Linked<Thread> }) {
  const place = usePlace();
  const count = thread.count ?? 1;
  const narrowed = { thread: threadPattern(thread.name, place.get('group') === 'pool') };
  const here = useScope().pid === String(thread.pid);
  const link = (changes: Changes) => {
    if (!hasPage(thread)) return undefined;
    return here
      ? place.href(changes)
      : processLink(place, thread, { ...changes, view: place.get('view') });
  };
  const which = thread.tid === thread.pid ? 'the main thread' : 'this thread';
  return (
    <span class="named">
      <a class="name" title={thread.name} href={link({ ...narrowed, tid: null })}>
        {thread.name || '(no name)'}
      </a>
      {count > 1 || !thread.tid ? (
        <span class="faint">{count > 1 && plural(count, 'thread')}</span>
      ) : (
        <a class="faint" title={`Only ${which}`} href={link({ tid: thread.tid, thread: null })}>
          {thread.tid}
        </a>
      )}
    </span>
  );
}

export function threadColumn<Row extends Thread>(width: string): Column<Row> {
  return {
    id: 'name',
    title: 'Thread',
    kind: 'wide',
    width,
    sortBy: (thread) => thread.name,
    cell: (thread) => <ThreadName thread={thread} />,
  };
}

const SHOWN_FRAMES = 6;
const KERNEL_SUFFIX = '_[k]';
const SKIPPED = '…';

export const withoutSuffix = (frame: string) => frame.replace(/_\[[kji]\]$/, '');

/**
 * A few frames, innermost first. The kernel's are much the same in every wait, so they are left out.
 * So are a library's or a runtime's, where they would crowd out the program's `own` function.
 */
export function briefStack(frames: readonly string[], own = '', count = SHOWN_FRAMES): string[] {
  const inward = [...frames].reverse();
  const user = inward.slice(
    Math.max(
      0,
      inward.findIndex((frame) => !frame.endsWith(KERNEL_SUFFIX)),
    ),
  );
  const depth = user.indexOf(own);
  if (depth < count - 1) return user.slice(0, count);
  return [user[0], SKIPPED, ...user.slice(depth - 1, depth + count - 2)];
}

export function Frames({ names, own }: { names: readonly string[]; own?: string }) {
  const classOf = (name: string) =>
    name.endsWith(KERNEL_SUFFIX) ? 'name kernel' : name === own ? 'name own' : 'name';
  return (
    <ol>
      {names.map((name, index) => (
        <li key={index} class={classOf(name)} title={name}>
          {shortName(withoutSuffix(name))}
        </li>
      ))}
    </ol>
  );
}

export function Stack({ frames, own }: { frames: readonly string[]; own?: string }) {
  const brief = briefStack(frames, own);
  if (frames.length === 0) return <p class="faint">No stack was kept.</p>;
  return (
    <div class="stack">
      <Frames names={brief} own={own} />
      {brief.filter((name) => name !== SKIPPED).length < frames.length && (
        <details>
          <summary>All {frames.length} frames</summary>
          <Frames names={[...frames].reverse()} own={own} />
        </details>
      )}
    </div>
  );
}

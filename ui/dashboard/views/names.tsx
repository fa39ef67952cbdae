// Processes, threads and stacks, as table cells show them.

import { plural } from '../../base/numbers';
import { usePlace } from '../../base/place';
import type { Column } from '../../widgets/table';
import type { Task, Thread } from '../api/answers';
import { processLink, threadPattern, useScope } from '../scope';

export function ProcessName({ task }: { task: Task }) {
  const place = usePlace();
  return (
    <span class="named">
      <a class="name" href={task.process ? processLink(place, task) : undefined}>
        {task.name || '(no name)'}
      </a>
      <span class="faint">{task.pid || ''}</span>
    </span>
  );
}

/** Leads to the current view of that thread alone. */
export function ThreadName({ thread }: { thread: Thread }) {
  const place = usePlace();
  const count = thread.count ?? 1;
  const narrowed = { thread: threadPattern(thread.name, place.get('group') === 'pool') };
  const here = useScope().pid === String(thread.pid);
  const href = here
    ? place.href(narrowed)
    : processLink(place, thread, { ...narrowed, view: place.get('view') });
  return (
    <span class="named">
      <a class="name" title={thread.name} href={thread.process ? href : undefined}>
        {thread.name || '(no name)'}
      </a>
      <span class="faint">{count > 1 ? plural(count, 'thread') : thread.tid || ''}</span>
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

/**
 * Innermost first. Kernel frames above the program's are much the same in every wait, so they fold
 * into their entry point until the user opens the stack.
 */
export function Stack({ frames }: { frames: readonly string[] }) {
  const inward = [...frames].reverse();
  const firstOwn = inward.findIndex((frame) => !frame.endsWith(KERNEL_SUFFIX));
  const brief = inward.slice(Math.max(0, firstOwn)).slice(0, SHOWN_FRAMES);
  const list = (names: string[]) => (
    <ol>
      {names.map((name, index) => (
        <li key={index} class={name.endsWith(KERNEL_SUFFIX) ? 'name kernel' : 'name'} title={name}>
          {name.replace(/_\[[kji]\]$/, '')}
        </li>
      ))}
    </ol>
  );
  if (frames.length === 0) return <p class="faint">No stack was kept.</p>;
  return (
    <div class="stack">
      {list(brief)}
      {brief.length < inward.length && (
        <details>
          <summary>All {inward.length} frames</summary>
          {list(inward)}
        </details>
      )}
    </div>
  );
}
